"""The GaussNet paper's bounds on the change per pixel of shift, from a network's kernels.

Kernels are laid out as in Flax, `(*support, in, out)`. Each bound is a C with
max |F(T_s I) − F(I)| ≤ C · |s|, for circular shifts s, wrapping borders, and max |I| ≤ `peak`.

The paper bounds each sum over pixels by N times its largest term, with N the size of the output
map. The sums run over the input, which is larger by the square of the stride, so that can fail;
and equation 57 takes max |K| where Σ |K| is needed. These functions use the sums themselves.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def gain(kernel: ArrayLike) -> float:
    """Returns the most by which a convolution can multiply the largest absolute value."""
    sizes = np.abs(np.asarray(kernel, np.float64))
    return float(sizes.reshape(-1, sizes.shape[-1]).sum(0).max())


def theorem_3(kernel: ArrayLike, peak: float = 1.0) -> float:
    """Bounds one layer, the mean of S_d relu(K ∗ I + b), at any stride d.

    One step along an axis changes K ∗ I by at most the total variation of K along it.

    >>> theorem_3(np.reshape([1, 2, 1], (3, 1, 1)))
    4.0
    """
    kernel = np.asarray(kernel, np.float64)
    variations = [
        np.abs(np.diff(kernel, axis=axis, prepend=0, append=0)).reshape(-1, kernel.shape[-1]).sum(0)
        for axis in range(kernel.ndim - 2)
    ]
    return peak * float(np.linalg.norm(variations, axis=0).max())


def theorem_7(kernels: Sequence[ArrayLike], peak: float = 1.0) -> float:
    """Bounds a stack of such layers: each later one multiplies the first one's change."""
    return theorem_3(kernels[0], peak) * math.prod(map(gain, kernels[1:]))


def equation_57(kernel: ArrayLike, blur: ArrayLike, peak: float = 1.0) -> float:
    """Bounds an antialiased layer, the mean of S_d (blur ∗ relu(K ∗ I)); `blur` has no channels."""
    return theorem_3(np.asarray(blur)[..., None, None], peak * gain(kernel))
