"""A labelled image set in memory."""

import dataclasses
import hashlib
from typing import Self

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Images and their labels.

    Attributes:
        name: What to call the set in reports.
        images: Float32 pixels in [0, 1], `(count, height, width, channels)`.
        labels: Int32 classes, `(count,)`.
        num_classes: Labels lie below this.
    """

    name: str
    images: np.ndarray = dataclasses.field(repr=False)
    labels: np.ndarray = dataclasses.field(repr=False)
    num_classes: int

    @classmethod
    def from_bytes(cls, name: str, pixels: np.ndarray, labels: np.ndarray, classes: int) -> Self:
        """Builds a set from 8-bit pixels."""
        images = np.divide(pixels, 255, dtype=np.float32, order="C")
        return cls(name, images, labels.astype(np.int32), classes)

    def __post_init__(self) -> None:
        if self.images.ndim != 4 or self.labels.shape != self.images.shape[:1]:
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
        return len(self.labels)

    def take(self, rows: slice | np.ndarray) -> Self:
        """Returns some of the images."""
        return dataclasses.replace(self, images=self.images[rows], labels=self.labels[rows])

    def fingerprint(self) -> str:
        """Identifies the contents, wherever they were read from."""
        digest = hashlib.sha256(
            f"{self.images.shape}".encode() + self.labels.astype("<i4").tobytes()
        )
        for start in range(0, len(self), 1024):
            # At 8 bits, so that another machine's rounding of generated pixels hardly shows.
            digest.update(
                np.rint(self.images[start : start + 1024] * 255).astype(np.uint8).tobytes()
            )
        return digest.hexdigest()
