"""How to train. The commands build their options from this, so it imports nothing slow."""

import dataclasses
import math
from typing import Literal


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Adam on the cross-entropy, without augmentation, as in the paper."""

    epochs: int = 10
    """Passes over the training images."""
    batch_size: int = 128
    """Images in each step. Each epoch leaves out the few that do not fill a batch."""
    learning_rate: float = 5e-3
    """Adam's step size, at its peak."""
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    """A cosine rise over 30% of the steps and a cosine fall, or no change."""
    seed: int = 0
    """Fixes the initial weights and the order of the batches."""
    validation_fraction: float = 0.05
    """The share of the training set that is held out, the same images for every seed."""
    shift_images: int = 256
    """How many validation images are checked for shift sensitivity after each epoch."""

    def check(self) -> None:
        """Refuses values that cannot work."""
        for name, minimum in {"epochs": 1, "batch_size": 2, "seed": 0, "shift_images": 1}.items():
            if getattr(self, name) < minimum:
                raise ValueError(f"{name} is {getattr(self, name)}; use {minimum} or more.")
        if not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate is {self.learning_rate}; use a positive number.")
        if not 0 < self.validation_fraction < 1:
            raise ValueError(
                f"validation_fraction is {self.validation_fraction}; use a share between 0 and 1."
            )
        if self.schedule not in ("one-cycle", "constant"):
            raise ValueError(f"schedule is {self.schedule!r}; use one-cycle or constant.")
