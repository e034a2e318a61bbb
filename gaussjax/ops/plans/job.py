"""What a plan for the layer needs to know beside its arrays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from gaussjax.ops.borders import Mode
from gaussjax.ops.taps import Taps


class Job(NamedTuple):
    """The static settings of one `gauss_conv` call.

    Attributes:
        mode: The border rule.
        strides: One for each spatial axis.
        groups: The number of channel groups.
        precision: The precision of the channel mixing.
        sigma: The largest sigma, rounded up; when traced, the one that the radius suits.
        cutoffs: If frequencies may be dropped, the highest one to keep on each axis.
    """

    mode: Mode
    strides: tuple[int, ...]
    groups: int
    precision: lax.PrecisionLike
    sigma: int
    cutoffs: tuple[int, ...] | None


def combine(kernels: Taps, weights: jax.Array) -> jax.Array:
    """Sums `(basis, ...)` kernels with `(basis, in, out)` weights, giving `(..., in, out)`."""
    kernels = jnp.asarray(kernels, weights.dtype)
    flat = kernels.reshape(len(weights), -1).T
    total = jnp.matmul(flat, weights.reshape(len(weights), -1), precision=lax.Precision.HIGHEST)
    return total.reshape(*kernels.shape[1:], *weights.shape[1:])
