"""Results as text. One Markdown table serves the terminal and the saved file alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gaussjax.audit.estimate import Estimate


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lays out an aligned table, in which no cell can act as markup."""
    cells = [[_escape(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, row, widths, strict=True) for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def sensitivity_table(summaries: Mapping[str, Mapping[str, Any]], data: str) -> str:
    """Sets out the paper's table, from each model's `ShiftSensitivity.summary()`."""
    rows = [
        [name, *(Estimate(**summary[key]) for key in ("delta1", "delta2", "error"))]
        for name, summary in summaries.items()
    ]
    first = next(iter(summaries.values()))
    return (
        f"{markdown_table(['Model', 'Δ1', 'Δ2', 'Error'], rows)}\n\n"
        f"{_escape(data)}, {first['images']:,} images, with 95% intervals. Lower is better.\n"
        f"Protocol: {first['protocol']}.\n"
    )


def _escape(text: str) -> str:
    return re.sub(r"([\\|<`*\[&])", r"\\\1", " ".join(text.split()))
