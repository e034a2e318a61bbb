"""`gaussjax train`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gaussjax.train.recipe import Recipe

if TYPE_CHECKING:
    from gaussjax.data import Dataset
    from gaussjax.models import Spec
    from gaussjax.train import Run


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """The options that `train` and `compare` share."""

    data: str
    """A folder of images or FASTA files, an .npz file, or a copy of CIFAR or MNIST; cifar10,
    cifar10-zp or mnist, with an optional :PATH; synthetic; tfds:NAME."""
    width: int = 64
    """Channels of the first stage."""
    sigma: float | None = None
    """The width of the GaussConv layers, in pixels, if not the model's own."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The type of the activations; bfloat16 gives mixed precision."""
    train_images: int | None = None
    """Use only this many images of the training set."""
    image_size: int = 64
    """The side that images of differing sizes, such as a folder's, are resized and cropped to."""
    recipe: Recipe = dataclasses.field(default_factory=Recipe)
    """How to train."""

    def architecture(self, model: str) -> Spec:
        from gaussjax import models

        has_sigma = getattr(models.resolve(model), "sigma", None) is not None
        changes = {"sigma": self.sigma} if has_sigma and self.sigma is not None else {}
        return models.resolve(model, width=self.width, dtype=self.dtype, **changes)

    def training_set(self) -> Dataset:
        self.recipe.check(least_epochs=0)  # before any download
        if idle := self.recipe.idle_setting():
            raise ValueError("--{} does nothing without --{}.".format(*idle).replace("_", "-"))
        return self.load("train", self.train_images)

    def load(self, split: str, limit: int | None) -> Dataset:
        from gaussjax import data

        resizing = data.Preprocessing((self.image_size, self.image_size), crop_fraction=1.0)
        dataset = data.load(self.data, split, limit=limit, preprocessing=resizing)
        for note in dataset.notes:
            print(f"{dataset.name}: {note.encode('unicode_escape').decode()}", file=sys.stderr)
        return dataset

    def fit(self, model: str, training_set: Dataset, folder: Path) -> Run:
        from gaussjax.data.sources import absolute
        from gaussjax.train import fit

        spec, source = self.architecture(model), absolute(self.data)
        return fit(spec, training_set, self.recipe, folder, name=model, source=source)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Train(Training):
    """Train one model. Run the same command again to resume."""

    model: str = "gaussnet18"
    """A preset, such as gaussnet18-stable, gaussnet18, resnet18, vgg11, vgg-protein or ckn2.
    A wrong name lists them all."""
    out: Path | None = None
    """The run folder; by default runs/MODEL."""

    def run(self) -> None:
        spec = self.architecture(self.model)  # a mistyped name should fail before any download
        if self.sigma is not None and getattr(spec, "sigma", None) is None:
            raise ValueError(f"{self.model} has no Gaussian layers; leave --sigma out.")
        folder = self.out or Path("runs", self.model)
        run = self.fit(self.model, self.training_set(), folder)
        epoch = run.chosen_epoch
        error = next(row["validation_error"] for row in run.history if row["epoch"] == epoch)
        print(f"{self.model}: validation error {error:.2%} after {epoch} epoch(s), in {folder}")
