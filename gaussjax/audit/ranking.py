"""How well scores rank positives above the hardest negatives."""

import numpy as np
from numpy.typing import ArrayLike


def auroc50(scores: ArrayLike, labels: ArrayLike, *, negatives: int = 50) -> float:
    """Returns the area under the ROC curve up to the 50th false positive, scaled to reach 1.

    That is the share of positives above each of the 50 highest negatives, averaged. A tie earns
    nothing. It is 1 with no negatives, and 0 with no positives.

    >>> auroc50([0.9, 0.8, 0.7, 0.1], [1, 0, 1, 0])
    0.75
    """
    shares = _shares(scores, labels)
    return float(shares[:negatives].mean())


def auroc_to_rate(scores: ArrayLike, labels: ArrayLike, *, rate: float = 0.5) -> float:
    """Returns the area up to a false-positive rate, scaled to reach 1: auROC50's other reading."""
    if not 0 < rate <= 1:
        raise ValueError(f"rate is {rate}; use a share above 0 and up to 1.")
    shares = _shares(scores, labels)
    weights = (rate * len(shares) - np.arange(len(shares))).clip(0, 1)
    return float(np.average(shares, weights=weights))


def _shares(scores: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Returns the share of the positives above each negative, highest negative first."""
    scores, labels = np.asarray(scores, np.float64), np.asarray(labels)
    if scores.ndim != 1 or scores.shape != labels.shape or not np.isin(labels, (0, 1)).all():
        raise ValueError(
            f"The scores have shape {scores.shape} and the labels {labels.shape}; use one score, "
            "and a label of 0 or 1, for each example."
        )
    if np.isnan(scores).any():
        raise ValueError("A score is NaN; check the model's weights.")
    positives, negatives = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])[::-1]
    if not len(positives) or not len(negatives):
        return np.array([float(len(positives) > 0)])
    return 1 - np.searchsorted(positives, negatives, "right") / len(positives)
