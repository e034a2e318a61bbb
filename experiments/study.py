"""Running cells: finished ones are skipped, and unfinished ones resume."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from experiments.cells import PRESETS, Cell, PresetName
from experiments.options import Options, hardware
from experiments.store import EPOCH_COLUMNS, FAR_SHIFTS, RUN_COLUMNS, Row, Table
from gaussjax import data, models, shift_sensitivity
from gaussjax.train import Run, fit

FAR_SHIFT_IMAGES = 2000


@dataclasses.dataclass(frozen=True)
class Study(Options):
    """The options of the GaussNet paper's scripts."""

    preset: PresetName = "cpu"  # type: ignore[assignment]
    """The scale: cpu is reduced, paper needs an accelerator, full-width is a short paper run."""

    @property
    def scores(self) -> Table:
        return Table(self.results / "shift_tables.csv", RUN_COLUMNS)

    @property
    def epochs(self) -> Table:
        return Table(self.results / "shift_epochs.csv", EPOCH_COLUMNS)

    def complete(self, cells: Iterable[Cell]) -> None:
        """Trains and scores each cell that has no stored result."""
        for cell in cells:
            if self.wants(cell.model) and self.result(cell) is None:
                self._run(cell)

    def train(self, cell: Cell) -> Run:
        """Returns a cell's run, after training whatever is left of it."""
        preset, folder = PRESETS[self.preset], self.runs / self.preset / cell.folder_name
        source = self.source(cell.dataset)
        spec, recipe = cell.architecture(preset), cell.recipe(preset)
        return fit(spec, data.load(source, "train"), recipe, folder, name=cell.label, source=source)

    def result(self, cell: Cell) -> Row | None:
        return next(iter(self.scores.rows(**self._key(cell))), None)

    def histories(self, cells: Iterable[Cell]) -> dict[str, list[dict[str, Any]]]:
        """Returns the finished cells' validation results, in the form of `Run.history`."""
        found = {cell.label: self.epochs.rows(**self._key(cell)) for cell in cells}
        return {label: list(map(_from_row, rows)) for label, rows in found.items() if rows}

    def _key(self, cell: Cell) -> Row:
        return {
            "model": cell.label,
            "dataset": cell.dataset,
            "preset": self.preset,
            "seed": cell.seed,
        }

    def _run(self, cell: Cell) -> None:
        run = self.train(cell)
        far = cell.far_shifts and PRESETS[self.preset].far_shifts
        row = _score(run, data.load(run.manifest["source"], "test"), far=far)
        self.epochs.replace(self._key(cell), list(map(_to_row, run.history)))
        self.scores.replace(self._key(cell), [row])  # last, as it marks the cell finished


def _score(run: Run, test: data.Dataset, *, far: bool) -> Row:
    model = models.fold_batch_norm(run.load_model())
    estimates = shift_sensitivity(model, test.images, test.labels).estimates
    return {
        "width": model.spec.width,
        "epochs": run.epoch,
        "scored_epoch": run.chosen_epoch,
        "images": len(test),
        **{name: estimate.value for name, estimate in estimates.items()},
        "delta1_low": estimates["delta1"].low,
        "delta1_high": estimates["delta1"].high,
        **{
            name: shift_sensitivity(model, test.images[:FAR_SHIFT_IMAGES], distance=distance).delta1
            for name, distance in FAR_SHIFTS.items()
            if far
        },
        "seconds": round(sum(epoch["seconds"] for epoch in run.history)),
        "hardware": hardware(),
    }


_ENDS = {"value": "", "low": "_low", "high": "_high"}


def _to_row(epoch: dict[str, Any]) -> Row:
    rates = {
        rate + suffix: epoch[f"validation_{rate}"][end]
        for rate in ("delta1", "delta2")
        for end, suffix in _ENDS.items()
    }
    return {"epoch": epoch["epoch"], "error": epoch["validation_error"], **rates}


def _from_row(row: Row) -> dict[str, Any]:
    rates = {
        f"validation_{rate}": {end: row[rate + suffix] for end, suffix in _ENDS.items()}
        for rate in ("delta1", "delta2")
    }
    return {"epoch": row["epoch"], "validation_error": row["error"], **rates}
