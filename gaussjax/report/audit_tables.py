"""An audit's record as tables, which the terminal and the HTML page share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gaussjax.audit.estimate import Estimate
from gaussjax.report.tables import markdown_table

Record = Mapping[str, Any]
_HEADLINE = {"delta1": "Δ1", "delta2": "Δ2", "error": "Error"}
_RATES = {
    "flip_rate": "Flip rate",
    "any_flip": "Any flip",
    "worst_case_accuracy": "Worst-case accuracy",
}
_DRIFTS = {"logit_drift": "Logit drift", "feature_drift": "Feature drift"}
_NORMS = {
    "deformation": "‖f‖_τ",
    "tangent": "‖D_τ f‖",
    "adversarial": "‖f‖_δ / ε",
    "gradient": "‖∇f‖",
    "upper": "Product of norms",
}


class Table(NamedTuple):
    """A titled table, with the lines that explain it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def tables(record: Record) -> dict[str, Table]:
    """Returns the tables that a record has anything for."""
    found = {
        "headline": _headline(record),
        "tests": _tests(record),
        "comparison": _comparison(record),
        "layers": _layers(record),
        "constants": _constants(record),
        "bounds": _bounds(record),
        "norms": _norms(record),
    }
    return {name: table for name, table in found.items() if table.rows}


def as_text(record: Record) -> str:
    """Sets the tables out for a terminal."""
    parts = [
        "\n".join([table.title, markdown_table(table.header, table.rows), *table.notes])
        for table in tables(record).values()
    ]
    # A name must not be able to send the terminal commands.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(parts))


def _headline(record: Record) -> Table:
    keys = [key for key in _HEADLINE if key in record]
    row = [record["model"], f"{record['images']:,}", *(_rate(record[key]) for key in keys)]
    notes = ["Rates have 95% intervals over images.", *record["notes"]]
    if resizing := record["preprocessing"]:
        text = "Files: {interpolation} resizing, central {size[0]}×{size[1]}, crop fraction "
        notes.append(f"{text.format(**resizing)}{resizing['crop_fraction']:g}.")
    if "delta1" in record:
        notes.insert(0, "Δ1: a one-pixel shift changes the class. Δ2: at least one of the 8 does.")
    return Table(
        f"Audit on {record['data']}",
        ["Model", "Images", *(_HEADLINE[key] for key in keys)],
        [row],
        notes,
    )


def _tests(record: Record) -> Table:
    tests = record["tests"]
    sample = next(iter(tests.values()))["sizes"][0]
    rates, drifts = ({k: v for k, v in names.items() if k in sample} for names in (_RATES, _DRIFTS))
    rows = [
        [
            name,
            _size(row, test),
            *(_rate(row[key]) for key in rates),
            *(f"{row[key]['value']:.1%}" for key in drifts),
        ]
        for name, test in tests.items()
        for row in test["sizes"]
    ]
    notes = [
        f"{name}: {test['protocol']}"
        + (f"; error {_rate(test['error'])}." if test.get("error") != record.get("error") else ".")
        for name, test in tests.items()
    ]
    return Table("Tests", ["Test", "Size", *rates.values(), *drifts.values()], rows, notes)


def _comparison(record: Record) -> Table:
    other, rows = record.get("against"), []
    if other is None:
        return Table("", [], [], [])
    change = other["difference"]
    if "error" in change:
        rows.append(
            ["error", "", _rate(record["error"]), _rate(other["error"]), _points(change["error"])]
        )
    for name, test in record["tests"].items():
        trios = zip(
            test["sizes"], other["tests"][name]["sizes"], change["tests"][name], strict=True
        )
        rows += [
            [
                name,
                _size(a, test),
                _rate(a["flip_rate"]),
                _rate(b["flip_rate"]),
                _points(d["flip_rate"]),
            ]
            for a, b, d in trios
        ]
    header = ["Test", "Size", record["model"], other["model"], "Second minus first"]
    note = "Flip rates on the same views. Differences are in points, with paired 95% intervals."
    return Table("Comparison", header, rows, [note])


def _layers(record: Record) -> Table:
    rows = [
        [layer["name"], f"{layer['stride']:g}", f"{layer['error']:.1%}", f"{layer['rise']:+.1%}"]
        for layer in record["layers"]
        if layer["subsamples"]
    ]
    notes = ["Equivariance error: how far a map is from a mere shift, when the image moves 1 px."]
    if record["most_to_blame"] is not None:
        notes.append(f"Most to blame: {record['most_to_blame']}.")
    return Table("Subsampling layers", ["Layer", "Stride", "Error", "Of which new"], rows, notes)


def _constants(record: Record) -> Table:
    rows = [
        [f"{of}s", *(f"{found[name]:.3g}" if name in found else "" for name in ("C", "C1", "C2"))]
        for of, found in record["constants"].items()
        if found
    ]
    note = "The least that fit these views: ‖ΔΦ‖ ≤ C |s|, and ‖ΔΦ‖ ≤ (C1 ‖∇τ‖∞ + C2 ‖τ‖∞) ‖x‖."
    return Table("Empirical constants", ["Φ", "C", "C1", "C2"], rows, [note])


def _bounds(record: Record) -> Table:
    rows = [
        [
            row["name"],
            *("" if row[k] is None else f"{row[k]:.2g}" for k in ("bound", "measured", "ratio")),
        ]
        for row in record.get("bounds", [])
    ]
    note = "The largest change of a pooled feature per pixel of circular shift."
    return Table(
        "Bounds from the weights", ["Bound", "Value", "Measured", "Too large by"], rows, [note]
    )


def _norms(record: Record) -> Table:
    found = record.get("norms")
    if found is None:
        return Table("", [], [], [])
    columns = {name: title for name, title in _NORMS.items() if name in found["bounds"]}
    rows = [
        [str(k), *(f"{found['bounds'][name][row]:.3g}" for name in columns)]
        for row, k in enumerate(found["names"])
    ]
    notes = [f"Lower bounds are the largest on {found['images']} images, in pixel units; ε is 0.1."]
    if "certified_radius" in found:
        notes.append(f"Certified ℓ2 radius, median: {found['certified_radius']:.2g}.")
    else:
        notes.append("No upper bound is known for this kind of model, so nothing is certified.")
    if "margin_bound" in found:
        notes.append(f"Margin bound ‖f‖R/(γ√N): {found['margin_bound']:.2g}; above 1 says nothing.")
    return Table("Bounds on each logit's norm", ["Class", *columns.values()], rows, notes)


def _size(row: Record, test: Record) -> str:
    text = f"{row['size']:.3g} {test['unit']}"
    return f"{text} (to {row['tau']:.1f} px)" if "tau" in row else text


def _rate(estimate: Record) -> str:
    return str(Estimate(**estimate))


def _points(estimate: Record) -> str:
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(*(100 * x for x in Estimate(**estimate)))
