"""Bietti and Mairal's stability study on MNIST, with a trained ResNet and GaussNet beside it."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from matplotlib.figure import Figure

from experiments.options import Options, main
from gaussjax import data, kernels, models, random_deformation
from gaussjax.report.figures import COLOURS
from gaussjax.report.tables import markdown_table
from gaussjax.train import Recipe, fit

SETS, COUNT = ("deformed", "deformed and shifted", "same label", "any label"), 20
SWEEPS: dict[str, tuple] = {
    "strength": (0.01, 0.03, 0.1, 0.3, 1, 3),
    "last stride": (1, 3, 5),
    "patch size": (3, 5, 7),
}
STYLES = {"exact kernel": "o-", "resnet18": "s--", "gaussnet18": "^:"}


def stability(options: Options) -> None:
    found = options.stored("stability", lambda: _run(options))
    if found is None:
        return
    rows = [
        [name, f"{sweep} {value:g}", *(f"{distance:.3f}" for distance in distances)]
        for name in STYLES
        for sweep, table in found[name].items()
        for value, distances in zip(SWEEPS[sweep], table, strict=True)
    ]
    note = (
        f"Mean ‖Φ(x′) − Φ(x)‖ / ‖Φ(x)‖ over {COUNT} images x′, for one reference x of each digit. "
        "Unless varied: strength 1, last stride 5, patch size 3. The deformations are ours, not "
        f"infimnist's. For the networks ({found['about']}), Φ is the input of the head."
    )
    table = markdown_table(["Φ", "Setting", *SETS], rows)
    options.publish("stability.md", f"# Stability on MNIST\n\n{table}\n\n{note}")
    _figure(found).savefig(options.output("stability.png"))


def _run(options: Options) -> dict:
    digits = data.load(options.source("mnist"), "train")

    def measure(distances: Callable, strength: float = 1) -> list[float]:
        sets = [_sets(digits, label, strength) for label in range(10)]
        return np.mean([np.reshape(distances(*s), (-1, COUNT)).mean(1) for s in sets], 0).tolist()

    found: dict = {
        "exact kernel": {
            "strength": [measure(_kernel(), strength) for strength in SWEEPS["strength"]],
            "last stride": [measure(_kernel(stride=s)) for s in SWEEPS["last stride"]],
            "patch size": [measure(_kernel(patch=size)) for size in SWEEPS["patch size"]],
        }
    }
    width, examples, epochs = (8, 20_000, 1) if options.is_reduced else (64, None, 10)
    errors = []
    for name in list(STYLES)[1:]:
        recipe = Recipe(epochs, 64, examples=examples, shift_images=0)
        folder = options.runs / options.preset / f"{name}_mnist"
        run = fit(models.resolve(name, width=width), digits, recipe, folder, name=name)
        distances = functools.partial(_network, jax.jit(run.load_model().embed))
        found[name] = {"strength": [measure(distances, value) for value in SWEEPS["strength"]]}
        errors.append(f"{run.history[-1]['validation_error']:.1%}")
    return found | {
        "about": f"width {width}, {epochs} epoch(s), validation errors {' and '.join(errors)}"
    }


def _sets(digits: data.Dataset, label: int, strength: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns a reference digit, and the images of each of `SETS` in turn."""
    first, *same = np.flatnonzero(digits.labels == label)[: COUNT + 1]
    copies, key = digits.images[[first] * COUNT], jax.random.key(label)
    deformed = [_deform(key, copies, strength=strength, shift=shift) for shift in (0, 1)]
    others = digits.images[1000 + COUNT * label :][:COUNT]
    return copies[0], np.concatenate([*deformed, digits.images[same], others])


_deform = jax.jit(random_deformation, static_argnames="shift")


def _kernel(patch: int = 3, stride: int = 5) -> Callable:
    def distances(x: np.ndarray, others: np.ndarray) -> np.ndarray:
        settings: dict = {"patches": (patch, patch), "strides": (2, stride), "grid": "inner"}
        with jax.enable_x64():  # the smallest distances are below float32's rounding
            wide = x.astype(np.float64), others.astype(np.float64)
            return np.asarray(kernels.distances(*wide, bandwidth=0.65, **settings))

    return distances


def _network(embed: Callable, x: np.ndarray, others: np.ndarray) -> np.ndarray:
    features = np.asarray(embed(np.concatenate([x[None], others])))
    return np.linalg.norm(features[1:] - features[0], axis=1) / np.linalg.norm(features[0])


def _figure(found: dict) -> Figure:
    figure = Figure(figsize=(12, 4.4), dpi=110, layout="constrained")
    usual = SWEEPS["strength"].index(1)
    for axes, (sweep, values) in zip(figure.subplots(1, 3), SWEEPS.items(), strict=True):
        for name, style in STYLES.items():
            # A network has no such setting, so it is drawn level, at strength 1.
            table = found[name].get(sweep, [found[name]["strength"][usual]] * len(values))
            for colour, kind, curve in zip(COLOURS, SETS, np.transpose(table), strict=False):
                axes.plot(values, curve, style, color=colour, markersize=4, label=f"{name}: {kind}")
        axes.set(xlabel=sweep.capitalize(), xticks=values, ylabel="Relative distance")
    figure.axes[0].set(xscale="log", yscale="log")
    lines = figure.axes[0].get_lines()
    figure.legend(handles=lines, loc="outside lower center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    main(stability, Options())
