"""`gaussjax train`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gaussjax.train.recipe import Recipe

if TYPE_CHECKING:
    from gaussjax.data import Dataset
    from gaussjax.models import Architecture
    from gaussjax.train import Run


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """The options that `train` and `compare` share."""

    data: str
    """cifar10, cifar10-zp or mnist, each with an optional :PATH; a path; synthetic; tfds:NAME."""
    width: int = 64
    """Channels of the first stage."""
    sigma: float | None = None
    """The width of the GaussConv layers, in pixels, if not the model's own."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The type of the activations; bfloat16 gives mixed precision."""
    train_images: int | None = None
    """Use only this many images of the training set."""
    recipe: Recipe = dataclasses.field(default_factory=Recipe)
    """How to train."""

    def architecture(self, model: str) -> "Architecture":
        from gaussjax import models

        changes = {} if self.sigma is None else {"sigma": self.sigma}
        return models.resolve(model, width=self.width, dtype=self.dtype, **changes)

    def training_set(self) -> "Dataset":
        from gaussjax import data

        self.recipe.check()  # before any download
        if data.sources.parse(self.data)[0] == "folder":
            raise ValueError(
                f"{self.data} is a folder of images; train on it with gaussjax.train.fit."
            )
        return data.load(self.data, "train", limit=self.train_images)

    def fit(self, model: str, training_set: "Dataset", folder: Path) -> "Run":
        from gaussjax.data.sources import absolute
        from gaussjax.train import fit

        spec, source = self.architecture(model), absolute(self.data)
        return fit(spec, training_set, self.recipe, folder, name=model, source=source)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Train(Training):
    """Train one model. Run the same command again to resume."""

    model: str = "gaussnet18"
    """A preset, such as gaussnet18-stable, gaussnet18, resnet18 or resnet18-aa."""
    out: Path | None = None
    """The run folder; by default runs/MODEL."""

    def run(self) -> None:
        self.architecture(self.model)  # a mistyped name should fail before any download
        folder = self.out or Path("runs", self.model)
        run = self.fit(self.model, self.training_set(), folder)
        epoch = run.chosen_epoch
        error = run.history[epoch - 1]["validation_error"]
        print(f"{self.model}: validation error {error:.2%} after {epoch} epoch(s), in {folder}")
