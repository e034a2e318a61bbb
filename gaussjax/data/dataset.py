"""An image set, and its labels."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gaussjax.data.image_files import ImageFiles


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Images and their labels.

    Attributes:
        name: What to call the set in reports.
        images: Float32 pixels in [0, 1], `(count, height, width, channels)`: an array, or
            `ImageFiles` for a folder. Or one-hot sequences, `(count, length, letters)`.
        labels: Int32 classes, `(count,)`, or `None`.
        num_classes: Labels lie below this.
        class_names: What the labels stand for, if that is known.
        files: For a folder, each image's path within it.
        notes: What a reader of results should know, such as why there are no labels.
    """

    name: str
    images: Any = dataclasses.field(repr=False)
    labels: np.ndarray | None = dataclasses.field(repr=False)
    num_classes: int
    class_names: tuple[str, ...] | None = dataclasses.field(default=None, repr=False)
    files: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    @classmethod
    def from_bytes(
        cls, name: str, pixels: np.ndarray, labels: np.ndarray, classes: Sequence[str]
    ) -> Self:
        """Builds a set from 8-bit pixels."""
        images = np.divide(pixels, 255, dtype=np.float32, order="C")
        return cls(name, images, labels.astype(np.int32), len(classes), tuple(classes))

    def __post_init__(self) -> None:
        if self.labels is None:
            return
        if self.images.ndim not in (3, 4) or self.labels.shape != self.images.shape[:1]:
            raise ValueError(
                f"{self.name} has images of shape {self.images.shape} and labels of shape "
                f"{self.labels.shape}; use (count, height, width, channels) and (count,)."
            )
        outside = (self.labels < 0) | (self.labels >= self.num_classes)
        if outside.any():
            raise ValueError(
                f"{self.name} has the label {self.labels[outside][0]}; "
                f"use labels from 0 to {self.num_classes - 1}."
            )

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: slice | np.ndarray) -> Self:
        """Returns some of the images. Those of a folder stay unread."""
        labels = None if self.labels is None else self.labels[rows]
        if not isinstance(self.images, ImageFiles):
            return dataclasses.replace(self, images=self.images[rows], labels=labels)
        chosen = np.arange(len(self))[rows]
        images = dataclasses.replace(self.images, paths=[self.images.paths[i] for i in chosen])
        files = tuple(self.files[i] for i in chosen) if self.files else ()
        return dataclasses.replace(self, images=images, labels=labels, files=files)

    def required_labels(self) -> np.ndarray:
        """Returns the labels, or says why there are none."""
        if self.labels is None:
            remedy = " ".join(self.notes) or "Add a labels.csv, or a subfolder for each class."
            raise ValueError(f"{self.name} has no labels. {remedy}")
        return self.labels

    def fingerprint(self) -> str:
        """Identifies the contents, wherever they were read from."""
        labels = b"" if self.labels is None else self.labels.astype("<i4").tobytes()
        digest = hashlib.sha256(f"{self.images.shape}".encode() + labels)
        for start in range(0, len(self), 64):
            # At 8 bits, so that another machine's rounding of generated pixels hardly shows.
            digest.update(np.rint(self.images[start : start + 64] * 255).astype(np.uint8).tobytes())
        return digest.hexdigest()
