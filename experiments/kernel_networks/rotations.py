"""Rotated MNIST: an unsupervised CKN with and without the rotation group."""

import dataclasses
import functools

import jax
import numpy as np
from matplotlib.figure import Figure

from experiments.options import Options, main
from gaussjax import audit, data, models, similarity_field, warp
from gaussjax.audit.estimate import Estimate
from gaussjax.report.figures import COLOURS, style_as_rates
from gaussjax.report.tables import markdown_table
from gaussjax.train import Recipe, fit

GROUPS, ANGLES = (0, 4, 8), np.arange(0, 91, 7.5)


def rotations(options: Options) -> None:
    found = {
        n: options.stored(f"rotations_{n}", functools.partial(_run, options, n)) for n in GROUPS
    }
    runs = {f"{n} rotations" if n else "translations only": run for n, run in found.items() if run}
    if not runs:
        return
    shown = np.flatnonzero(np.isin(ANGLES, (22.5, 45, 90)))
    header = ["Group", "Test accuracy", *(f"Change at {ANGLES[i]:g}°" for i in shown)]
    rows = [
        [name, Estimate(*run["test"]), *(f"{run['change'][i]:.1e}" for i in shown)]
        for name, run in runs.items()
    ]
    note = (
        f"Preset `{options.preset}`: {next(iter(runs.values()))['about']}, each turned by a "
        "uniform angle; 10,000 test digits, with 95% intervals. Change is the relative distance "
        "between the features of a digit and of its rotation, over 100 digits."
    )
    options.publish("rotations.md", f"# Rotated MNIST\n\n{markdown_table(header, rows)}\n\n{note}")
    figure = Figure(figsize=(5.5, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for colour, (name, run) in zip(COLOURS, runs.items(), strict=False):
        axes.plot(ANGLES, run["change"], "o-", markersize=4, color=colour, label=name)
    axes.set(xlabel="Degrees", xticks=ANGLES[::2], title="Change of the features under rotation")
    style_as_rates(axes)
    axes.legend(frameon=False)
    figure.savefig(options.output("rotations.png"))


@jax.jit
@jax.vmap
def _turned(image: jax.Array, degrees: jax.Array) -> jax.Array:
    return warp(
        image, similarity_field((image.shape[0], image.shape[1]), degrees=degrees), mode="constant"
    )


def _rotated(options: Options, split: str, count: int) -> data.Dataset:
    digits = data.load(options.source("mnist"), split, limit=count)
    angles = np.random.default_rng(count).uniform(0, 360, count)
    return dataclasses.replace(digits, images=np.asarray(_turned(digits.images, angles)))


def _run(options: Options, group: int) -> dict:
    width, test = 32 if options.is_reduced else 256, _rotated(options, "test", 10_000)
    spec = models.resolve(
        "ckn2-rotations", width=width, strides=(2, 5), whiten=False, rotations=group
    )
    recipe = Recipe(0, validation_fraction=1 / 6, shift_images=0)
    folder = options.runs / options.preset / f"rotations_{group}"
    model = fit(spec, _rotated(options, "train", 12_000), recipe, folder).load_model().frozen()
    right = audit.logits_of(model, test.images).argmax(1) == test.labels
    upright, embed = (
        data.load(options.source("mnist"), "test", limit=100).images,
        jax.jit(model.embed),
    )
    features = np.stack([embed(_turned(upright, np.full(100, angle))) for angle in ANGLES])
    return {
        "about": f"{width} and {4 * width} filters, 10,000 training digits",
        "test": Estimate.over_images(right),
        "change": np.linalg.norm(features - features[0], axis=-1).mean(1).tolist(),
    }


if __name__ == "__main__":
    main(rotations, Options())
