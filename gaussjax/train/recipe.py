"""How to train. The commands build their options from this, so it imports nothing slow."""

import dataclasses
import math
from typing import Literal, Self

_SHIFT_PENALTIES = {"gaussnet18-stable": 20.0}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """By default Adam on the cross-entropy, without augmentation, as in the paper."""

    epochs: int = 10
    """Passes over the training images."""
    batch_size: int = 128
    """Images in each step. Each epoch leaves out the few that do not fill a batch."""
    learning_rate: float = 5e-3
    """Adam's step size, at its peak."""
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    """A cosine rise over 30% of the steps and a cosine fall, or no change."""
    shift_penalty: float | None = None
    """The weight of the shift penalty, which starts after a quarter of the epochs. By default
    the model's own, which is 0 except for gaussnet18-stable."""
    shift_augmentation: int = 0
    """Move each training image at random by up to this many pixels."""
    freeze_batch_norm: bool = False
    """Train in evaluation mode, so that batch norm keeps its statistics."""
    target_error: float | None = None
    """Use the epoch whose validation error is nearest this fraction, instead of the last."""
    seed: int = 0
    """Fixes the initial weights, the order of the batches and the random shifts."""
    validation_fraction: float = 0.05
    """The share of the training set that is held out, the same images for every seed."""
    shift_images: int = 256
    """How many validation images are checked for shift sensitivity after each epoch."""

    def for_model(self, name: str) -> Self:
        """Fills in what was left to the model, from the name of its preset."""
        if self.shift_penalty is not None:
            return self
        return dataclasses.replace(self, shift_penalty=_SHIFT_PENALTIES.get(name, 0.0))

    def at_epoch(self, epoch: int) -> Self:
        """Returns the recipe as it applies in an epoch, counting from 1."""
        return self if epoch > self.epochs // 4 else dataclasses.replace(self, shift_penalty=0.0)

    def check(self, least_epochs: int = 1) -> None:
        """Refuses values that cannot work."""
        minima = {"epochs": least_epochs, "batch_size": 2, "seed": 0, "shift_images": 1}
        for name, minimum in (minima | {"shift_augmentation": 0}).items():
            if getattr(self, name) < minimum:
                raise ValueError(f"{name} is {getattr(self, name)}; use {minimum} or more.")
        if not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate is {self.learning_rate}; use a positive number.")
        if not 0 < self.validation_fraction < 1:
            raise ValueError(
                f"validation_fraction is {self.validation_fraction}; use a share between 0 and 1."
            )
        if not 0 <= (self.shift_penalty or 0) < math.inf:
            raise ValueError(f"shift_penalty is {self.shift_penalty}; use a weight of 0 or more.")
        if not 0 <= (self.target_error or 0) < 1:
            raise ValueError(f"target_error is {self.target_error}; use a fraction, such as 0.2.")
        if self.schedule not in ("one-cycle", "constant"):
            raise ValueError(f"schedule is {self.schedule!r}; use one-cycle or constant.")
