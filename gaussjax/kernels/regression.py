"""Kernel ridge regression, as a classifier."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg


def ridge(gram: ArrayLike, labels: ArrayLike, *, penalty: float = 1e-6) -> np.ndarray:
    """Returns `(count, classes)` weights; `gram(new, training) @ weights` scores new images.

    It solves (K + count · penalty · mean(diag K) · I) w = one-hot labels − 1 / classes, in float64.
    With that mean in it, one `penalty` suits kernels of any scale.

    >>> ridge(np.eye(2), [0, 1], penalty=0.5).round(3).tolist()
    [[0.25, -0.25], [-0.25, 0.25]]
    """
    matrix, labels = np.array(gram, np.float64), np.asarray(labels)
    if matrix.shape != labels.shape * 2 or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise ValueError(
            f"gram has shape {matrix.shape} and the labels are {labels.dtype}{labels.shape}; use "
            "a square matrix, and a class from 0 up for each row."
        )
    if not penalty > 0:
        raise ValueError(f"penalty is {penalty}; use a positive number.")
    classes = np.arange(labels.max() + 1)
    matrix[np.diag_indices_from(matrix)] += penalty * (matrix.trace() or 1)
    targets = (labels[:, None] == classes) - 1 / len(classes)
    return linalg.solve(matrix, targets, overwrite_a=True, assume_a="sym")
