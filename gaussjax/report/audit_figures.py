"""The figures of an audit, from its record."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gaussjax.report.audit_tables import Record
from gaussjax.report.figures import COLOURS, style_as_rates

_CURVES = {"flip_rate": "Flip rate", "logit_drift": "Logit drift", "feature_drift": "Feature drift"}


def curves(record: Record) -> Figure:
    """Plots the flip rate and the drifts against each test's size."""
    tests = record["tests"]
    columns = min(len(tests), 5)
    rows = -(-len(tests) // columns)
    figure = Figure(
        figsize=(max(2.1 * columns, 5), 2.5 * rows + 0.4), dpi=150, layout="constrained"
    )
    for number, (name, test) in enumerate(tests.items(), start=1):
        axes, sizes = figure.add_subplot(rows, columns, number), test["sizes"]
        for (key, label), colour in zip(_CURVES.items(), COLOURS, strict=False):
            if key in sizes[0]:
                value, low, high = np.array([list(row[key].values()) for row in sizes]).T
                spans = [value - low, high - value]
                style: dict = {"color": colour, "marker": "o", "markersize": 4, "capsize": 2}
                axes.errorbar([row["size"] for row in sizes], value, spans, label=label, **style)
        axes.set_title(name, parse_math=False)
        axes.set(xlabel=test["unit"], xlim=(0, 1.1 * sizes[-1]["size"]))
        style_as_rates(axes)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def heat_map(record: Record) -> Figure | None:
    """Colours each shift by its flip rate, for the tests that cover a whole grid."""
    grids = {}
    for name, test in record["tests"].items():
        shifts = test.get("per_shift", [])
        steps = sorted({shift["down"] for shift in shifts})
        if len(shifts) == len(steps) ** 2 - 1:
            rates = [shift["flip_rate"] for shift in shifts]
            grids[name] = steps, np.insert(rates, len(rates) // 2, np.nan).reshape(len(steps), -1)
    if not grids:
        return None
    figure = Figure(figsize=(4.6 * len(grids), 3.7), dpi=150, layout="constrained")
    for number, (name, (steps, grid)) in enumerate(grids.items(), start=1):
        axes = figure.add_subplot(1, len(grids), number)
        mesh = axes.pcolormesh(
            steps, steps, grid, cmap="Oranges", vmin=0, vmax=np.nanmax(grid) or 1
        )
        axes.set(xlabel="Pixels right", ylabel="Pixels down", aspect="equal")
        axes.set_title(name, parse_math=False)
        axes.invert_yaxis()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(mesh, label="Flip rate", format=PercentFormatter(1))
    return figure


def profile(record: Record) -> Figure | None:
    """Draws each layer's equivariance error, with the subsampling layers picked out."""
    layers = record["layers"]
    if not layers:
        return None
    figure = Figure(figsize=(10.5, 4.2), dpi=150, layout="constrained")
    axes: Axes = figure.add_subplot()
    for subsamples, colour, label in [
        (True, COLOURS[0], "subsamples"),
        (False, "#999999", "other"),
    ]:
        bars = {i: row["error"] for i, row in enumerate(layers) if row["subsamples"] == subsamples}
        if bars:
            axes.bar(list(bars), list(bars.values()), color=colour, label=label)
    named = {
        i: row["name"] for i, row in enumerate(layers) if len(layers) < 40 or row["subsamples"]
    }
    style: dict = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "parse_math": False}
    axes.set_xticks(list(named), list(named.values()), fontsize=8, **style)
    axes.set_ylabel("Equivariance error")
    axes.legend(frameon=False)
    style_as_rates(axes)
    return figure
