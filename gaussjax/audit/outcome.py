"""What one test of an audit found."""

import dataclasses
from typing import Any

import numpy as np

from gaussjax.audit.estimate import Estimate
from gaussjax.audit.sweeps import Sweep


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """Each view of each image, beside its reference. Logits are centred, and norms are ℓ2.

    Attributes:
        sweep: The test.
        reference: The class of each reference view, `(images,)`.
        image_norm, logit_norm, feature_norm: The norms at the reference, `(images,)`.
        predictions: The class of each view, `(images, views)`.
        logit_drift, feature_drift: The distances from the reference, `(images, views)`.
        field_norms: ‖τ‖∞ and ‖∇τ‖∞, `(images, views, 2)`; `None` for an attack.
    """

    sweep: Sweep
    reference: np.ndarray
    image_norm: np.ndarray
    logit_norm: np.ndarray
    feature_norm: np.ndarray | None
    predictions: np.ndarray
    logit_drift: np.ndarray
    feature_drift: np.ndarray | None
    field_norms: np.ndarray | None

    @property
    def flips(self) -> np.ndarray:
        """Whether each view changed each image's class, `(images, views)`."""
        return self.predictions != self.reference[:, None]

    @property
    def groups(self) -> dict[float, np.ndarray]:
        """Which views have each size."""
        return {float(size): self.sweep.sizes == size for size in np.unique(self.sweep.sizes)}

    def rows(self, labels: np.ndarray | None = None) -> list[dict[str, Any]]:
        """Returns the measures at each size. Drifts are shares of the reference's mean norm."""
        rows = []
        for size, views in self.groups.items():
            flips = self.flips[:, views]
            row = {
                "size": size,
                "views": int(views.sum()),
                "flip_rate": Estimate.over_images(flips.mean(1)),
                "any_flip": Estimate.over_images(flips.any(1)),
                "logit_drift": _relative(self.logit_drift[:, views], self.logit_norm),
            }
            if labels is not None:
                always_right = (self.reference == labels) & ~flips.any(1)
                row["worst_case_accuracy"] = Estimate.over_images(always_right)
            if self.feature_drift is not None and self.feature_norm is not None:
                row["feature_drift"] = _relative(self.feature_drift[:, views], self.feature_norm)
            if self.field_norms is not None and self.sweep.parameters.ndim == 1:
                row["tau"], row["grad_tau"] = self.field_norms[:, views].max((0, 1)).tolist()
            rows.append(row)
        return rows

    def summary(self, labels: np.ndarray | None = None) -> dict[str, Any]:
        """Returns the protocol, the reference's error, and the measures by size and by shift."""
        summary = {"protocol": self.sweep.protocol, "unit": self.sweep.unit}
        found: dict[str, Any] = {"sizes": self.rows(labels)}
        if labels is not None:
            found["error"] = Estimate.over_images(self.reference != labels)
        if self.sweep.offsets is not None:
            rates = zip(self.sweep.offsets.tolist(), self.flips.mean(0).tolist(), strict=True)
            found["per_shift"] = [{"down": y, "right": x, "flip_rate": r} for (y, x), r in rates]
        return summary | found


def _relative(drift: np.ndarray, norms: np.ndarray) -> Estimate:
    return Estimate.of_mean(drift.mean(1) / (norms.mean(dtype=np.float64) or 1), lowest=0)
