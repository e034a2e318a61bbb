"""`gaussjax audit`."""

import dataclasses
from pathlib import Path

import tyro


@dataclasses.dataclass(frozen=True)
class Audit:
    """Measure the shift sensitivity of a trained run."""

    folder: tyro.conf.Positional[Path]
    """A run folder."""
    data: str | None = None
    """The images, as for train; by default the data set of the run."""
    split: str = "test"
    """Which part of the data set."""
    images: int | None = None
    """Score only this many images."""
    distance: float = 1
    """The length of the shifts in pixels, whole or not."""
    batch_size: int | None = None
    """Images in each pass, which holds 9 versions of each."""
    json: Path | None = None
    """Also write the results to this file."""

    def run(self) -> None:
        from gaussjax import data, shift_sensitivity
        from gaussjax.report.tables import sensitivity_table
        from gaussjax.train.run import Run, write_json

        run = Run(self.folder)
        source = self.data or run.manifest["source"]
        if source is None:
            raise ValueError(f"{self.folder} does not say where its data is; pass --data.")
        dataset, model = data.load(source, self.split, limit=self.images), run.load_model()
        if dataset.num_classes != model.spec.num_classes:
            raise ValueError(
                f"{dataset.name} has {dataset.num_classes} classes and the model has "
                f"{model.spec.num_classes}; pass --data with the model's classes."
            )
        summary = shift_sensitivity(
            model,
            dataset.images,
            dataset.labels,
            distance=self.distance,
            batch_size=self.batch_size,
        ).summary()
        name, epochs = run.manifest["model"], run.manifest["settings"]["recipe"]["epochs"]
        epoch = run.chosen_epoch
        label = name if epoch == epochs else f"{name}, epoch {epoch} of {epochs}"
        print(sensitivity_table({label: summary}, f"{dataset.name} {self.split} set"), end="")
        if self.json is not None:
            about = {"model": name, "epoch": epoch, "data": dataset.name, "split": self.split}
            self.json.parent.mkdir(parents=True, exist_ok=True)
            write_json(self.json, {"format_version": 1, **about, **summary})
