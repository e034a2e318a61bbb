"""Running cells: finished ones are skipped, and unfinished ones resume."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tyro

from experiments.cells import PRESETS, Cell, PresetName
from experiments.store import EPOCH_COLUMNS, FAR_SHIFTS, RUN_COLUMNS, Row, Table
from gaussjax import data, models, shift_sensitivity
from gaussjax.bench.results import describe_machine
from gaussjax.cli.process import prepare_process
from gaussjax.data.sources import absolute
from gaussjax.train import Run, fit

FAR_SHIFT_IMAGES = 2000


@dataclasses.dataclass(frozen=True)
class Study:
    """The options of every script."""

    preset: PresetName = "cpu"
    """The scale: cpu is reduced, paper needs an accelerator, full-width is a short paper run."""
    data: Path | None = None
    """A local copy of CIFAR-10's binary batches; by default they are downloaded."""
    results: Path = Path(__file__).parent / "results"
    """Where results, tables and figures go. An empty folder runs everything afresh."""
    runs: Path = Path("runs/experiments")
    """Where the checkpoints go."""
    only: tuple[str, ...] = ()
    """Run only these models, to share the work between processes."""
    draw: bool = False
    """Run nothing, and draw what is stored."""

    @property
    def scores(self) -> Table:
        return Table(self.results / "shift_tables.csv", RUN_COLUMNS)

    @property
    def epochs(self) -> Table:
        return Table(self.results / "shift_epochs.csv", EPOCH_COLUMNS)

    def complete(self, cells: Iterable[Cell]) -> None:
        """Trains and scores each cell that has no stored result."""
        for cell in cells:
            wanted = not self.draw and (not self.only or cell.model in self.only)
            if wanted and self.result(cell) is None:
                self._run(cell)

    def train(self, cell: Cell) -> Run:
        """Returns a cell's run, after training whatever is left of it."""
        preset, folder = PRESETS[self.preset], self.runs / self.preset / cell.folder_name
        source = absolute(cell.dataset if self.data is None else f"{cell.dataset}:{self.data}")
        spec, recipe = cell.architecture(preset), cell.recipe(preset)
        return fit(spec, data.load(source, "train"), recipe, folder, name=cell.label, source=source)

    def result(self, cell: Cell) -> Row | None:
        return next(iter(self.scores.rows(**self._key(cell))), None)

    def histories(self, cells: Iterable[Cell]) -> dict[str, list[dict[str, Any]]]:
        """Returns the finished cells' validation results, in the form of `Run.history`."""
        found = {cell.label: self.epochs.rows(**self._key(cell)) for cell in cells}
        return {label: list(map(_from_row, rows)) for label, rows in found.items() if rows}

    def output(self, name: str) -> Path:
        """Returns the path for one of this preset's tables or figures."""
        (self.results / self.preset).mkdir(parents=True, exist_ok=True)
        return self.results / self.preset / name

    def publish(self, name: str, text: str) -> None:
        self.output(name).write_text(f"{text}\n", encoding="utf-8")
        print(text)

    def _key(self, cell: Cell) -> Row:
        return {
            "model": cell.label,
            "dataset": cell.dataset,
            "preset": self.preset,
            "seed": cell.seed,
        }

    def _run(self, cell: Cell) -> None:
        run = self.train(cell)
        row = _score(run, data.load(run.manifest["source"], "test"), far=cell.far_shifts)
        self.epochs.replace(self._key(cell), list(map(_to_row, run.history)))
        self.scores.replace(self._key(cell), [row])  # last, as it marks the cell finished


def main(script: Callable[[Any], None], defaults: Study | None = None) -> None:
    """Runs a script with options from the command line."""
    defaults = defaults or Study()
    study = tyro.cli(
        type(defaults),
        default=defaults,
        description=sys.modules[script.__module__].__doc__,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    prepare_process()
    try:
        script(study)
    except (ValueError, OSError) as error:
        sys.exit(str(error))


def _score(run: Run, test: data.Dataset, *, far: bool) -> Row:
    model, machine = models.fold_batch_norm(run.load_model()), describe_machine()
    estimates = shift_sensitivity(model, test.images, test.labels).estimates
    processor = machine["cpu"] if machine["device"] == "cpu" else machine["device"]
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
        "hardware": f"{processor} with JAX {machine['versions']['jax']}",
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
