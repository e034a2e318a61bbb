"""The talk's MNIST table, with 300 and 1,000 examples, and its best methods on a GaussNet."""

import dataclasses

from experiments.options import Options, main
from experiments.regularizers.columns import Column, few_examples
from experiments.regularizers.methods import BASELINE, DEFORMED, NONE, Ladder
from experiments.regularizers.tables import caption, section
from experiments.regularizers.talk import MNIST
from experiments.regularizers.tuning import Tuner, complete, ranked

LADDERS = {
    "learning_rate": Ladder(0.1),
    BASELINE: Ladder(1e-3),
    "SN proj": Ladder(2.0, 1.4),
    "grad-ℓ2": Ladder(3.0),
    "‖f‖²_δ": Ladder(0.1, 2),
    "‖∇f‖²": Ladder(0.01),
    "‖f‖²_τ": Ladder(0.01),
    "‖D_τ f‖²": Ladder(1e-3),
}


def tuner(options: Options, model: str, count: int, lead: Tuner | None = None) -> Tuner:
    recipe, ladders = few_examples(count, 1 / 6, options), LADDERS
    if model.startswith("gauss"):  # without batch norm, SGD cannot fit its uneven basis
        recipe = dataclasses.replace(recipe, optimizer="adam")
        ladders = LADDERS | {"learning_rate": Ladder(0.03)}
    column = Column(f"{model}, {count:,} digits", model, "mnist", recipe, ladders, options)
    return Tuner(column, lead if options.is_reduced else None)


def mnist(options: Options) -> None:
    lead = tuner(options, "vgg-mnist", 300)
    complete(lead, MNIST)
    order = ranked(lead, MNIST)
    plain = [method for method in order if not method.endswith(DEFORMED)]
    complete(lead, [BASELINE, *plain[:1]], seeds=(1, 2))
    sections = [section(lead, {method: row[0] for method, row in MNIST.items()})]

    methods = [BASELINE, *order[:2]] if options.is_reduced else list(MNIST)
    gauss, more = (
        tuner(options, "gaussnet-mnist", 300, lead),
        tuner(options, "vgg-mnist", 1000, lead),
    )
    complete(more, methods)
    sections.append(section(more, {method: MNIST[method][1] for method in methods}))
    methods = [NONE, *methods]  # with Adam, any weight decay can be worse than none
    complete(gauss, methods)
    sections.append(section(gauss, dict.fromkeys(methods)))
    note = "(*) trains on deformed digits too. The deformations are ours, not infimnist's. "
    note += "The GaussNet trains with Adam, and the VGG with the talk's SGD."
    options.publish(
        "regularizers_mnist.md", "\n\n".join([*sections, caption(lead, "images"), note])
    )


if __name__ == "__main__":
    main(mnist, Options())
