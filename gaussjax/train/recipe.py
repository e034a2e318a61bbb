"""How to train. The commands build their options from this, so it imports nothing slow."""

import dataclasses
import math
from typing import Literal, Self, get_args, get_origin

from gaussjax.train.regularization import Regularization

_SHIFT_PENALTIES = {"gaussnet18-stable": 20.0}
_COUNTS = ("halve_every", "examples", "validate_every", "candidates")


@dataclasses.dataclass(frozen=True)
class Recipe(Regularization):
    """By default Adam on the cross-entropy, without augmentation, as in the paper."""

    epochs: int = 10
    """Passes over the training images."""
    batch_size: int = 128
    """Images in each step. Each epoch leaves out the few that do not fill a batch."""
    learning_rate: float = 5e-3
    """The step size, at its peak."""
    schedule: Literal["one-cycle", "constant", "halving"] = "one-cycle"
    """A cosine rise over 30% of the steps and a cosine fall; no change; or halving by stages."""
    shift_penalty: float | None = None
    """The weight of the shift penalty, which starts after a quarter of the epochs. By default
    the model's own, which is 0 except for gaussnet18-stable."""
    shift_augmentation: int = 0
    """Move each training image at random by up to this many pixels."""
    freeze_batch_norm: bool = False
    """Train in evaluation mode, so that batch norm keeps its statistics."""
    target_error: float | None = None
    """Use the epoch whose validation error is nearest this fraction, instead of the last."""
    stop_at_target: bool = False
    """Stop early, once the validation error is no more than `target_error`."""
    seed: int = 0
    """Fixes the initial weights, the order of the batches and every random draw."""
    validation_fraction: float = 0.05
    """The share of the training set that is held out, the same images for every seed."""
    shift_images: int = 256
    """How many validation images are checked for shift sensitivity, if any."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """SGD has a momentum of 0.9."""
    halve_every: int = 40
    """The epochs in each stage of the halving schedule."""
    examples: int | None = None
    """Train on only this many images, which the seed draws from those that are not held out."""
    validate_every: int = 1
    """The epochs between validations and checkpoints."""

    def for_model(self, name: str) -> Self:
        """Fills in what was left to the model, from the name of its preset."""
        if self.shift_penalty is not None:
            return self
        return dataclasses.replace(self, shift_penalty=_SHIFT_PENALTIES.get(name, 0.0))

    def at_epoch(self, epoch: int) -> Self:
        """Returns the recipe as it applies in an epoch, counting from 1."""
        return self if epoch > self.epochs // 4 else dataclasses.replace(self, shift_penalty=0.0)

    def ends_after(self, epoch: int, validation_error: float) -> bool:
        """Tells whether training is over after an epoch with this result."""
        arrived = self.stop_at_target and validation_error <= (self.target_error or 0)
        return arrived or epoch == self.epochs

    def check(self, least_epochs: int = 1) -> None:
        """Refuses values that cannot work."""
        minima = {"epochs": least_epochs, "batch_size": 2} | dict.fromkeys(_COUNTS, 1)
        for field in dataclasses.fields(self):
            name, value, least = field.name, getattr(self, field.name), minima.get(field.name, 0)
            if get_origin(field.type) is Literal:
                if value not in get_args(field.type):
                    choices = ", ".join(get_args(field.type))
                    raise ValueError(f"{name} is {value!r}; use one of {choices}.")
            elif value is not None and not least <= value < math.inf:
                raise ValueError(f"{name} is {value}; use {least} or more.")
        if self.learning_rate == 0:
            raise ValueError(f"learning_rate is {self.learning_rate}; use a positive number.")
        if self.stop_at_target and self.target_error is None:
            raise ValueError("stop_at_target has no target; use a target_error, such as 0.2.")
        if not 0 < self.validation_fraction < 1:
            raise ValueError(
                f"validation_fraction is {self.validation_fraction}; use a share between 0 and 1."
            )
        for name in ("target_error", "substitution"):
            if (getattr(self, name) or 0) >= 1:
                raise ValueError(f"{name} is {getattr(self, name)}; use a fraction, such as 0.2.")
