"""The talk's CIFAR-10 table: VGG-11 and ResNet-18 with 1,000 examples."""

import itertools

from experiments.options import Options, main
from experiments.regularizers.columns import Column, few_examples
from experiments.regularizers.methods import BASELINE, Ladder
from experiments.regularizers.tables import caption, contrasts, section
from experiments.regularizers.talk import CIFAR
from experiments.regularizers.tuning import Tuner, complete, ranked

AUGMENTATION: dict = {"crop_padding": 4, "flip": True}
LADDERS = {
    "learning_rate": Ladder(0.03),
    BASELINE: Ladder(3e-3),
    "SN proj": Ladder(1.4, 1.4),
    "PGD-ℓ2": Ladder(0.3),
    "grad-ℓ2": Ladder(1.0),
    "‖f‖²_δ": Ladder(0.03, 2),
    "‖∇f‖²": Ladder(1e-3),
}
HALF_BATCHES = " The ResNets take as many steps as the VGGs, on batches of half the size."
CONTRASTS = [
    ("‖∇f‖²", "SN proj"),
    *((method, method.partition(" + ")[0]) for method in CIFAR if " + " in method),
]


def tuners(options: Options) -> list[Tuner]:
    """Returns one for each column. In a reduced run, the first leads the others."""
    found: list[Tuner] = []
    for model, augmented in itertools.product(("vgg11", "resnet18-nobn"), (False, True)):
        name = f"{model}, 1,000 images, {'with' if augmented else 'no'} augmentation"
        # A step of the ResNet costs several of the VGG's.
        batch = 64 if options.is_reduced and model != "vgg11" else 128
        changes = AUGMENTATION if augmented else {}
        recipe = few_examples(1000, 0.2, options, largest_batch=batch, **changes)
        # The best unregularized rate can be one that underfits, where no regularizer could help.
        column = Column(name, model, "cifar10", recipe, LADDERS, options, raises_rate=True)
        found.append(Tuner(column, found[0] if found and options.is_reduced else None))
    return found


def cifar(options: Options) -> None:
    sections = []
    for index, tuner in enumerate(tuners(options)):
        methods = [BASELINE, *ranked(tuner.lead, CIFAR)[:2]] if tuner.lead else list(CIFAR)
        complete(tuner, methods)
        sections.append(section(tuner, {method: CIFAR[method][index] for method in methods}))
        if not tuner.lead:
            sections.append(contrasts(tuner, CONTRASTS))
    sections.append(caption(tuner, "images") + HALF_BATCHES * options.is_reduced)
    options.publish("regularizers_cifar.md", "\n\n".join(sections))


if __name__ == "__main__":
    main(cifar, Options())
