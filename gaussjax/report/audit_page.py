"""An audit as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from gaussjax.audit import Report
from gaussjax.report import audit_figures
from gaussjax.report.audit_tables import Record, tables

_SHOWN = 12


def least_stable(
    report: Report, files: Sequence[str] | None, classes: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Describes the images whose class changed most often."""
    shares, found = report.instability, []
    for row in np.argsort(-shares, kind="stable")[: min(_SHOWN, np.count_nonzero(shares))].tolist():
        tests = report.outcomes.values()
        others = np.concatenate([test.predictions[row, test.flips[row]] for test in tests])
        pair = int(report.predictions[row]), int(np.bincount(others).argmax())
        first, second = (
            classes[k] if k < len(classes or ()) and classes else f"class {k}" for k in pair
        )
        name = files[row] if files else f"image {row}"
        found.append(
            {"row": row, "name": name, "flip_rate": float(shares[row]), "from": first, "to": second}
        )
    return found


def render(record: Record, images: Any) -> str:
    """Returns the page. `images` are those that were audited, in [0, 1]."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gaussjax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    figures = {
        "tests": {
            "Flips and drift against the size of each perturbation": audit_figures.curves(record),
            "The flip rate of each shift": audit_figures.heat_map(record),
        },
        "layers": {"The equivariance error of each layer": audit_figures.profile(record)},
    }
    drawn = {
        section: {text: _embedded(figure.savefig) for text, figure in group.items() if figure}
        for section, group in figures.items()
    }
    pictures = [_embedded(_picture(images[row["row"]]).save) for row in record["least_stable"]]
    return environment.get_template("audit_page.html").render(
        record=record, tables=tables(record), figures=drawn, pictures=pictures
    )


def _picture(pixels: np.ndarray) -> Image.Image:
    levels = np.rint(255 * np.clip(pixels, 0, 1)).astype(np.uint8)
    picture = Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0])
    picture.thumbnail((224, 224))
    return picture


def _embedded(save: Callable[..., None]) -> str:
    save(buffer := io.BytesIO(), format="png")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
