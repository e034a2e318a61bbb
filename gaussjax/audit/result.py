"""What `shift_sensitivity` returns."""

import dataclasses
from typing import Any

import numpy as np

from gaussjax.audit.estimate import Estimate


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ShiftSensitivity:
    """How often a classifier changes its answer under small shifts. All rates are fractions.

    Attributes:
        shifts: The `(down, right)` offsets, `(shifts, 2)`.
        predictions: The class of each original image, `(images,)`.
        shifted_predictions: The class under each shift, `(images, shifts)`.
        labels: The true classes, if they were given.
    """

    shifts: np.ndarray
    predictions: np.ndarray
    shifted_predictions: np.ndarray
    labels: np.ndarray | None

    @property
    def protocol(self) -> str:
        """What was compared, in words."""
        distance = float(self.shifts.max())
        size = "one" if distance == 1 else f"{distance:g}"
        fill = "nearest-pixel fill" if distance.is_integer() else "Fourier interpolation, reflected"
        return f"the original against each of {len(self.shifts)} {size}-pixel shifts, {fill}"

    @property
    def flips(self) -> np.ndarray:
        """Whether each shift changed each image's class, `(images, shifts)`."""
        return self.shifted_predictions != self.predictions[:, None]

    @property
    def per_image(self) -> np.ndarray:
        """The share of shifts that change each image's class."""
        return self.flips.mean(axis=1)

    @property
    def per_shift(self) -> np.ndarray:
        """The share of images whose class each shift changes."""
        return self.flips.mean(axis=0)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """`delta1`, `delta2` and, given labels, `error`, each with its 95% interval."""
        rates = {"delta1": self.per_image, "delta2": self.flips.any(axis=1)}
        if self.labels is not None:
            rates["error"] = self.predictions != self.labels
        return {name: Estimate.over_images(values) for name, values in rates.items()}

    @property
    def delta1(self) -> float:
        """Δ1: the chance that a shift changes the class."""
        return self.estimates["delta1"].value

    @property
    def delta2(self) -> float:
        """Δ2: the chance that at least one of the shifts does."""
        return self.estimates["delta2"].value

    @property
    def error(self) -> float | None:
        """The error rate on the original images, or `None` without labels."""
        return None if self.labels is None else self.estimates["error"].value

    def summary(self) -> dict[str, Any]:
        """Returns everything but the per-image results, ready for JSON."""
        rates = zip(self.shifts.tolist(), self.per_shift.tolist(), strict=True)
        return {
            "protocol": self.protocol,
            "images": len(self.predictions),
            **{name: estimate._asdict() for name, estimate in self.estimates.items()},
            "per_shift": [{"down": y, "right": x, "flip_rate": rate} for (y, x), rate in rates],
        }

    def __repr__(self) -> str:
        rates = ", ".join(f"{name}={estimate}" for name, estimate in self.estimates.items())
        return f"ShiftSensitivity({rates}, images={len(self.predictions)})"
