"""The stored results: CSV files with a row for each run, or for each epoch."""

import csv
import dataclasses
import io
from pathlib import Path
from typing import Any

import filelock

from gaussjax.train.run import replace_text

Row = dict[str, Any]

_CELL: dict[str, type] = {"model": str, "dataset": str, "preset": str, "seed": int}
_RATES = ("error", "delta1", "delta2")
FAR_SHIFTS = {"delta1_half_px": 0.5, "delta1_2px": 2, "delta1_3px": 3, "delta1_4px": 4}
RUN_COLUMNS: dict[str, type] = {
    **_CELL,
    **dict.fromkeys(("width", "epochs", "scored_epoch", "images"), int),
    **dict.fromkeys((*_RATES, "delta1_low", "delta1_high", *FAR_SHIFTS), float),
    "seconds": int,
    "hardware": str,
}
_BOUNDS = [f"{rate}_{end}" for rate in _RATES[1:] for end in ("low", "high")]
EPOCH_COLUMNS: dict[str, type] = {
    **_CELL,
    "epoch": int,
    **dict.fromkeys((*_RATES, *_BOUNDS), float),
}


@dataclasses.dataclass(frozen=True)
class Table:
    """A CSV file with fixed columns, which several processes may add to."""

    path: Path
    columns: dict[str, type]

    def rows(self, **wanted: Any) -> list[Row]:
        """Returns the rows that have the given values. An empty cell is `None`."""
        if not self.path.exists():
            return []
        text = self.path.read_text(encoding="utf-8-sig", errors="replace")
        reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.count))
        lines = [cells for cells in reader if "".join(cells).strip()]
        header = [name.strip().lower() for name in lines[0]] if lines else []
        if sorted(header) != sorted(self.columns):
            raise ValueError(
                f"{self.path} starts with {','.join(header)[:80]!r}; save it as UTF-8 with commas, "
                f"and with this first line: {','.join(self.columns)}."
            )
        rows = [self._parse(header, cells) for cells in lines[1:]]
        return [row for row in rows if wanted.items() <= row.items()]

    def replace(self, cell: Row, rows: list[Row]) -> None:
        """Sets a cell's rows, in one step, so that a crash never leaves half of the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.path.with_name(f".{self.path.name}.lock")):
            merged = [row for row in self.rows() if not cell.items() <= row.items()]
            merged += [cell | {name: _rounded(v) for name, v in row.items()} for row in rows]
            text = io.StringIO()
            writer = csv.DictWriter(text, self.columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(sorted(merged, key=lambda row: [str(row[name]) for name in cell]))
            replace_text(self.path, text.getvalue())

    def _parse(self, header: list[str], cells: list[str]) -> Row:
        try:
            pairs = zip(header, map(str.strip, cells), strict=True)
            return {name: self.columns[name](text) if text else None for name, text in pairs}
        except ValueError as error:
            raise ValueError(
                f"{self.path} has the row {','.join(cells)[:80]!r} ({error}); correct or delete it."
            ) from error


def _rounded(value: Any) -> Any:
    return round(value, 7) if isinstance(value, float) else value
