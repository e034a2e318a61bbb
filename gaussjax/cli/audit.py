"""`gaussjax audit`."""

import dataclasses
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from gaussjax.cli.process import is_first_host

if TYPE_CHECKING:
    from gaussjax.audit import Report
    from gaussjax.audit.sweeps import Sweep
    from gaussjax.cli.subject import Subject
    from gaussjax.data import Dataset

TOO_UNSTABLE = 3


@dataclasses.dataclass(frozen=True)
class Audit:
    """Measure how fragile a model is, and where."""

    model: tyro.conf.Positional[str]
    """A run folder, timm/NAME, a safetensors file, or module:function."""
    data: str | None = None
    """A folder of images, or any source that train takes; by default the run's own."""
    tests: tuple[str, ...] = ("shift", "subpixel", "scale", "rotate", "deform")
    """Also: bilinear, crop, pgd-l2, pgd-linf; and the protocols gaussnet, blurpool, aps, aps-zero,
    alias-free, alias-free-half."""
    radius: int = 2
    """The longest shift, in pixels."""
    fill: Literal["nearest", "constant", "reflect", "mirror", "wrap"] = "nearest"
    """The border rule of the shift test."""
    against: str | None = None
    """A second model, to compare on the same views."""
    max_flip_rate: float | None = None
    """Exit with status 3 if any test, at any size, flips more than this fraction."""
    out: Path | None = None
    """Where report.html and report.json go; by default runs/audit/MODEL."""
    labels: Path | None = None
    """A CSV file with the columns path and label; by default the folder's labels.csv."""
    classes: Path | None = None
    """A file with the names of the model's classes, in order, one to a line."""
    split: str = "test"
    """Which part of the data set."""
    images: int | None = None
    """Score only this many images."""
    image_size: int | None = None
    """The side that a folder's images are brought to; by default the model's own, or 224."""
    crop_fraction: float | None = None
    """The share of a resized image's shorter side to keep; by default the model's own, or 1."""
    batch_size: int | None = None
    """Images in each pass."""
    seed: int = 0
    """Fixes the random perturbations."""
    norms: bool = False
    """Also bound each logit's RKHS norm, and certify a radius. JAX must be able to trace it."""

    def run(self) -> None:
        from gaussjax import audit, models
        from gaussjax.audit.named import resolve
        from gaussjax.cli.subject import Subject
        from gaussjax.report import audit_page, audit_tables
        from gaussjax.train.run import write_json

        if not 0 <= (self.max_flip_rate or 0) < 1:
            raise ValueError(f"max_flip_rate is {self.max_flip_rate}; use a fraction, like 0.05.")
        sweeps = resolve(self.tests, self.radius, self.fill)
        subject = Subject.load(self.model)
        rival = None if self.against is None else Subject.load(self.against)
        if rival is not None:
            _check_comparable(subject, rival)
        known = rival if rival is not None and subject.spec is None else subject
        names = known.class_names(self.classes)
        resizing = known.preprocessing(self.image_size, self.crop_fraction)
        options = {"limit": self.images, "labels": self.labels, "classes": names}
        dataset = subject.dataset(self.data, self.split, resizing, **options)
        dataset = _without_foreign_labels(dataset, known, names)
        if dataset.images.ndim != 4:
            raise ValueError(
                "The audit takes images; score sequences with gaussjax.audit.logits_of."
            )
        path = Path(self.model).expanduser()
        name = path.resolve().name if path.is_dir() else subject.name
        folder = self.out or Path("runs/audit", re.sub(r"[^\w-]+", "_", name).strip("_"))
        folder.mkdir(parents=True, exist_ok=True)

        report, notes = self._measure(subject, dataset, sweeps)
        record = {
            "format_version": 1,
            "model": subject.name,
            "data": dataset.name if dataset.files else f"{dataset.name} {self.split} set",
            "notes": [*dataset.notes, *notes],
            "preprocessing": dataclasses.asdict(resizing) if dataset.files else None,
            **report.summary(),
            "least_stable": audit_page.least_stable(report, dataset.files, names),
        }
        if isinstance(subject.predict, models.ResNet):
            record["bounds"] = models.shift_bounds(subject.predict, dataset.images)
        if self.norms:
            count = subject.training_images
            record["norms"] = models.norm_report(
                subject.predict, dataset.images, training_images=count
            )
            record["norms"]["names"] = [
                names[k] if names else k for k in record["norms"]["classes"]
            ]
        if rival is not None:
            other, notes = self._measure(rival, dataset, sweeps)
            if report.labels is not None and other.labels is None:
                raise ValueError(f"{rival.name}: {notes[0]}")
            other = dataclasses.replace(other, labels=report.labels)
            difference = audit.compare(report, other)
            record["against"] = {"model": rival.name, **other.summary(), "difference": difference}

        if is_first_host():
            write_json(folder / "report.json", record)
            page = audit_page.render(record, dataset.images)
            (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
            print(f"{audit_tables.as_text(record)}\n\nThe report is {folder / 'report.html'}")
        self._enforce_threshold(record)

    def _measure(
        self, subject: Subject, dataset: Dataset, sweeps: list[Sweep]
    ) -> tuple[Report, list[str]]:
        from gaussjax import audit, models
        from gaussjax.audit.checks import label_offset, no_better_than_chance
        from gaussjax.report.progress import progress_bar

        margin, larger = max(sweep.margin for sweep in sweeps), None
        if margin:
            if not dataset.files:
                raise ValueError(f"{dataset.name} has no room to crop; use a folder of images.")
            larger = dataclasses.replace(dataset.images, margin=margin)
        report = audit.measure(
            models.fold_batch_norm(subject.predict) if subject.spec else subject.predict,
            dataset.images,
            dataset.labels,
            tests=sweeps,
            larger=larger,
            batch_size=self.batch_size,
            seed=self.seed,
            progress=progress_bar(subject.name),
        )
        if len(report.predictions) >= 8 and len(set(report.predictions.tolist())) == 1:
            return report, ["Every image gets the same class, so few flips may mean a dead model."]
        if report.labels is None:
            return report, []
        if offset := label_offset(report.predictions, report.labels):
            note = f"No error rates: the labels are the model's classes {offset:+}; renumber them."
            return dataclasses.replace(report, labels=None), [note]
        if no_better_than_chance(report.predictions, report.labels):
            return report, ["The model is no better than chance: are these labels its classes?"]
        return report, []

    def _enforce_threshold(self, record: dict[str, Any]) -> None:
        worst, name = max(
            (row["flip_rate"]["value"], name)
            for name, test in record["tests"].items()
            for row in test["sizes"]
        )
        if self.max_flip_rate is not None and worst > self.max_flip_rate:
            message = f"gaussjax: {name} flips {worst:.2%}, above {self.max_flip_rate:.2%}."
            print(message, file=sys.stderr)
            sys.exit(TOO_UNSTABLE)


def _without_foreign_labels(dataset: Dataset, subject: Subject, names: tuple[str, ...]) -> Dataset:
    """Drops the labels of a named data set if the model was trained on other classes."""
    if dataset.files or dataset.labels is None:  # a folder's were lined up as it was read
        return dataset
    count = subject.spec.num_classes if subject.spec else dataset.num_classes
    theirs = dataset.class_names or names
    if count == dataset.num_classes and (not names or names == theirs):
        return dataset
    note = f"No error rates: the classes of {dataset.name} are not the model's."
    return dataclasses.replace(dataset, labels=None, notes=(*dataset.notes, note))


def _check_comparable(first: Subject, second: Subject) -> None:
    for field in ("num_classes", "class_names", "preprocessing"):
        values = [getattr(subject.spec, field, None) for subject in (first, second)]
        if None not in values and values[0] != values[1]:
            raise ValueError(f"The two models differ in their {field}; audit each alone.")
