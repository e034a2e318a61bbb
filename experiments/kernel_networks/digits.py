"""The exact kernel with 1,000 MNIST digits, by kernel ridge regression."""

import numpy as np
from matplotlib.figure import Figure

from experiments.options import Options, main
from gaussjax import data, kernels
from gaussjax.audit.estimate import Estimate
from gaussjax.report.figures import COLOURS, style_as_rates
from gaussjax.report.progress import progress_bar
from gaussjax.report.tables import markdown_table

SIZES, PENALTIES, FOLDS = (100, 300, 1000), 10.0 ** -np.arange(2, 9), 10


def digits(options: Options) -> None:
    found = options.stored("exact_kernel", lambda: _run(options))
    if found is None:
        return
    rows = [[r["digits"], f"{r['penalty']:g}", Estimate(*r["test"])] for r in found["rows"]]
    table = markdown_table(["Training digits", "Penalty", "Test accuracy"], rows)
    note = (
        f"`kernels.gram` with its defaults, on {found['images']:,} random test digits, with 95% "
        f"intervals. The penalty is chosen by {FOLDS}-fold validation on the training digits."
    )
    options.publish("exact_kernel.md", f"# The exact kernel on MNIST\n\n{table}\n\n{note}")
    figure = Figure(figsize=(5, 3.2), dpi=110, layout="constrained")
    axes, (value, low, high) = (
        figure.subplots(),
        1 - np.transpose([r["test"] for r in found["rows"]]),
    )
    axes.errorbar(SIZES, value, [value - high, low - value], marker="o", color=COLOURS[1])
    axes.set(xscale="log", xlabel="Training digits", title="The exact kernel: MNIST test error")
    style_as_rates(axes)
    figure.savefig(options.output("exact_kernel.png"))


def _run(options: Options) -> dict:
    rng, counts = np.random.default_rng(0), (SIZES[-1], 1000 if options.is_reduced else 10_000)
    whole = [data.load(options.source("mnist"), split) for split in ("train", "test")]
    train, test = (d.take(rng.permutation(len(d))[:n]) for d, n in zip(whole, counts, strict=True))
    own = np.asarray(kernels.gram(train.images, progress=progress_bar("training digits")))
    cross = np.asarray(
        kernels.gram(test.images, train.images, progress=progress_bar("test digits"))
    )
    rows, labels = [], train.required_labels()
    for n in SIZES:
        penalty = max(PENALTIES, key=lambda p, n=n: _validated(own[:n, :n], labels[:n], p))  # type: ignore
        scores = cross[:, :n] @ kernels.ridge(own[:n, :n], labels[:n], penalty=penalty)
        accuracy = Estimate.over_images(scores.argmax(1) == test.labels)
        rows.append({"digits": n, "penalty": penalty, "test": accuracy})
    return {"images": len(test), "rows": rows}


def _validated(gram: np.ndarray, labels: np.ndarray, penalty: float) -> int:
    right = 0
    for fold in range(FOLDS):
        out = np.arange(len(labels)) % FOLDS == fold
        weights = kernels.ridge(gram[~out][:, ~out], labels[~out], penalty=penalty)
        right += int(np.sum((gram[out][:, ~out] @ weights).argmax(1) == labels[out]))
    return right


if __name__ == "__main__":
    main(digits, Options())
