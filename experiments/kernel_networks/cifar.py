"""Convolutional kernel networks on all of CIFAR-10: unsupervised, then trained end to end."""

import functools
import time

from matplotlib.figure import Figure

from experiments.options import NOT_RUN, Options, main
from gaussjax import audit, data, models
from gaussjax.audit.estimate import Estimate
from gaussjax.report.figures import COLOURS, style_as_rates
from gaussjax.report.tables import markdown_table
from gaussjax.train import Recipe, fit

# The preset, its width, the epochs, and the authors' accuracy, which they selected on test images.
RUNS = {
    "ckn_64": ("ckn2", 64, 0, 0.775),
    "ckn_256": ("ckn2", 256, 0, 0.82),
    "ckn_64_trained": ("ckn2", 64, 2, None),
}
PAPER_RUNS = {"ckn5_trained": ("ckn5", 64, 105, 0.861)}


def cifar(options: Options) -> None:
    runs, rows, bars = RUNS | (PAPER_RUNS if not options.is_reduced else {}), [], {}
    for name, (model, width, epochs, theirs) in runs.items():
        found = options.stored(name, functools.partial(_run, options, name, model, width, epochs))
        filters = ", ".join(str(width * n) for n in models.resolve(model).filters)
        ours = [NOT_RUN, "", ""]
        if found:
            ours = [str(Estimate(*found["test"])), f"{found['validation']:.2%}", found["seconds"]]
            bars[f"{filters} filters\n{epochs} epoch(s)"] = found["test"][0], theirs
        rows.append([filters, epochs, f"{theirs:.1%}" if theirs else "", *ours])
    header = ["Filters", "Epochs end to end", "Authors", "Test accuracy", "Validation", "Seconds"]
    note = "One seed, no augmentation, with 95% intervals. Seconds include loading and scoring."
    options.publish(
        "ckn_cifar.md", f"# CKNs on CIFAR-10\n\n{markdown_table(header, rows)}\n\n{note}"
    )
    if bars:
        _figure(bars).savefig(options.output("ckn_cifar.png"))


def _run(options: Options, name: str, model: str, width: int, epochs: int) -> dict:
    started, source = time.perf_counter(), options.source("cifar10")
    spec, recipe = models.resolve(model, width=width), Recipe(epochs, 128, 1e-3, shift_images=0)
    folder = options.runs / options.preset / name
    run = fit(spec, data.load(source, "train"), recipe, folder, name=name, source=source)
    test = data.load(source, "test")
    right = audit.logits_of(run.load_model().frozen(), test.images).argmax(1) == test.labels
    return {
        "test": Estimate.over_images(right),
        "validation": 1 - run.history[-1]["validation_error"],
        "seconds": round(time.perf_counter() - started),
    }


def _figure(bars: dict[str, tuple]) -> Figure:
    figure = Figure(figsize=(6, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    drawn = axes.bar(list(bars), [ours for ours, _ in bars.values()], 0.5, color=COLOURS[1])
    axes.bar_label(drawn, fmt="{:.1%}", padding=-16, color="white")
    axes.plot([theirs for _, theirs in bars.values()], "k_", markersize=60, label="authors")
    axes.set(title="Two-layer CKN: CIFAR-10 test accuracy", ylim=(0, 0.95))
    style_as_rates(axes)
    axes.legend(frameon=False, markerscale=0.3, loc="upper right")
    return figure


if __name__ == "__main__":
    main(cifar, Options())
