"""Figures, drawn without pyplot so that a notebook's backend is left alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

# Okabe and Ito's colours, with markers for print.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^Dv<>P"
_PANELS = {
    "validation_delta1": "Δ1: a shift changes the class",
    "validation_delta2": "Δ2: any of 8 shifts does",
    "validation_error": "Error",
}


def style_as_rates(axes: Axes) -> None:
    """Gives finished axes a vertical scale in percent, from zero."""
    axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 0.01))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)


def sensitivity_by_epoch(histories: Mapping[str, Sequence[Mapping[str, Any]]], data: str) -> Figure:
    """Plots Δ1, Δ2 and the error after each epoch, from each model's `Run.history`."""
    figure = Figure(figsize=(10.5, 3.8), dpi=130, layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for index, (name, history) in enumerate(histories.items()):
            colour, marker = COLOURS[index % 8], _MARKERS[index % 8]
            epochs, values = [row["epoch"] for row in history], [row[key] for row in history]
            if key != "validation_error":
                values, low, high = ([v[end] for v in values] for end in ("value", "low", "high"))
                axes.fill_between(epochs, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(epochs, values, color=colour, marker=marker, markersize=5, label=name)
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        style_as_rates(axes)
    figure.suptitle(f"{data}: validation images, with 95% intervals", parse_math=False)
    lines = figure.axes[0].get_lines()
    figure.legend(handles=lines, loc="outside lower center", ncols=4, frameon=False)
    return figure
