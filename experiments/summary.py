"""From stored runs to the cells of a table."""

import numpy as np

from experiments.cells import PRESETS, Cell
from experiments.options import NOT_RUN
from experiments.store import Row
from experiments.study import Study

SCORE_COLUMNS = ("Width", "Seeds", "Δ1", "Δ2", "Error")


def seeds_of(study: Study, cell: Cell) -> list[Row]:
    """Returns the stored runs of a cell, at every seed."""
    return study.scores.rows(model=cell.label, dataset=cell.dataset, preset=study.preset)


def mean(study: Study, cell: Cell, column: str) -> float:
    """Averages a column over the seeds that have it, or returns NaN."""
    values = [row[column] for row in seeds_of(study, cell) if row[column] is not None]
    return float(np.mean(values)) if values else np.nan


def percent(study: Study, cell: Cell, column: str) -> str:
    """Writes the mean, with the standard deviation if there are several seeds."""
    values = [100 * row[column] for row in seeds_of(study, cell) if row[column] is not None]
    if len(values) < 2:
        return f"{values[0]:.2f}%" if values else NOT_RUN
    return f"{np.mean(values):.2f}% ± {np.std(values, ddof=1):.2f}"


def score_cells(study: Study, cell: Cell) -> list[object]:
    """Fills `SCORE_COLUMNS`."""
    width, seeds = cell.architecture(PRESETS[study.preset]).width, len(seeds_of(study, cell))
    return [width, seeds, *(percent(study, cell, name) for name in ("delta1", "delta2", "error"))]


def caption(study: Study) -> str:
    """Says how the runs were trained and scored."""
    recipe = PRESETS[study.preset].recipe
    scored = (
        "the last"
        if recipe.target_error is None
        else f"the one nearest {recipe.target_error:.0%} validation error"
    )
    scale = "" if study.preset == "paper" else ", a reduced run"
    epochs = "the epochs up to the target" if recipe.stop_at_target else f"{recipe.epochs} epochs"
    return (
        f"Preset `{study.preset}`{scale}: {epochs}, of which {scored} is scored on "
        "all test images. ± is the standard deviation over seeds."
    )
