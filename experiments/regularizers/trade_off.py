"""The talk's robustness curves: clean against attacked accuracy, as each regularizer grows."""

import functools
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from experiments.options import Options, hardware, main
from experiments.regularizers.cifar import AUGMENTATION
from experiments.regularizers.columns import Column, load
from experiments.regularizers.methods import NONE, SETTINGS, Ladder, fixed_settings, ingredients
from experiments.store import Row, Table
from gaussjax import audit, pgd
from gaussjax.audit.batches import batch_spec, over_batches
from gaussjax.report.figures import COLOURS
from gaussjax.report.tables import markdown_table
from gaussjax.train import Recipe

RADII = (0.1, 0.5, 1.0, 1.5)
LADDERS = {
    "PGD-ℓ2": Ladder(0.5, 2),
    "grad-ℓ2": Ladder(1.0),
    "‖∇f‖²": Ladder(0.01),
    "‖f‖²_δ": Ladder(0.1, 2),
    "PGD-ℓ∞": Ladder(4 / 255, 2),
    "SN proj": Ladder(1.4, 1.4),
    "SN penalty": Ladder(3e-3),
    "PGD-ℓ2 + SN proj": Ladder(0.5, 2),
}
_COLUMNS: dict[str, type] = {"preset": str, "method": str, "strength": float, "clean": float}
_COLUMNS |= {f"at_{radius}": float for radius in RADII} | {"hardware": str}


def trade_off(options: Options) -> None:
    is_reduced = options.is_reduced
    recipe = Recipe(2, 128, 0.03, optimizer="sgd", **AUGMENTATION)
    if not is_reduced:
        recipe = Recipe(300, 128, 0.05, "halving", optimizer="sgd", halve_every=30, **AUGMENTATION)
    column = Column("trade-off", "vgg11", "cifar10", recipe, LADDERS, options)
    table = Table(options.results / "regularizer_trade_off.csv", _COLUMNS)
    methods, reach = (list(LADDERS)[:3], 1) if is_reduced else (list(LADDERS), 2)
    points = [(m, LADDERS[m].at(rung)) for m in methods for rung in range(-reach, reach + 1)]
    for method, strength in [(NONE, 0.0), *points]:
        key = {"preset": options.preset, "method": method, "strength": strength}
        if options.wants(method) and not table.rows(**key):
            table.replace(key, [_score(column, method, strength)])

    rows = sorted(table.rows(preset=options.preset), key=lambda r: (r["method"], r["strength"]))
    rates = ["clean", *(f"at_{radius}" for radius in RADII)]
    cells = [[r["method"], r["strength"], *(f"{r[rate]:.1%}" for rate in rates)] for r in rows]
    text = markdown_table(["Method", "Strength", "Clean", *(f"ε = {r}" for r in RADII)], cells)
    scale = "a reduced run (width 16, 2 epochs, 1,000 test images)" if is_reduced else "in full"
    note = f"VGG-11 on CIFAR-10, {scale}. Accuracy under `gaussjax.pgd` in ℓ2, unclipped."
    options.publish("regularizers_trade_off.md", f"# Robustness\n\n{text}\n\n{note}")
    if rows:
        _figure(rows).savefig(options.output("regularizers_trade_off.png"))


def _score(column: Column, method: str, strength: float) -> Row:
    first, *others = [SETTINGS[name] for name in ingredients(method)] or ["weight_decay"]
    projected = {"spectral_radius": 0.8, "spectral_decay": 50.0} if others else {}
    model = column.train({first: strength} | fixed_settings(method) | projected).load_model()
    count, steps = (1000, 20) if column.options.is_reduced else (None, 100)
    test = load(column.options.source("cifar10"), "test").take(slice(count))
    right = audit.logits_of(model, test.images).argmax(1) == test.labels
    attack = functools.partial(_survives, steps=steps)
    survived = over_batches(attack, model, test.images, batch_spec(test.images, None))
    rates = {f"at_{r}": float(np.mean(right & s)) for r, s in zip(RADII, survived.T, strict=True)}
    return {"clean": float(right.mean()), **rates, "hardware": hardware()}


def _survives(predict: Any, images: jax.Array, steps: int) -> jax.Array:
    classes, free = predict(images).argmax(1), (-np.inf, np.inf)

    def survives(radius: jax.Array) -> jax.Array:
        attacked = pgd(predict, images, classes, epsilon=radius, steps=steps, bounds=free)
        return predict(attacked).argmax(1) == classes

    return jax.lax.map(survives, np.array(RADII, np.float32)).T


def _figure(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(12, 3.4), dpi=110, layout="constrained")
    for axes, radius in zip(figure.subplots(1, len(RADII)), RADII, strict=True):
        for index, method in enumerate(dict.fromkeys(row["method"] for row in rows)):
            curve = [(r["clean"], r[f"at_{radius}"]) for r in rows if r["method"] == method]
            axes.plot(*np.transpose(curve), "o-", color=COLOURS[index % 8], label=method)
        axes.set(title=f"ℓ2 radius {radius}", xlabel="Clean accuracy", ylabel="Under attack")
    figure.legend(handles=figure.axes[0].get_lines(), loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    main(trade_off, Options())
