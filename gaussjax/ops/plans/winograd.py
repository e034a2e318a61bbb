"""The layer by Winograd's F(4, 3), with the smoothing folded into the input transform.

Four outputs of a three-tap filter take six multiplications, so in 2-D a pair of channels costs
2.25 multiplications a pixel, where a 3×3 convolution costs 9.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.basis import Basis, outer_products
from gaussjax.ops.borders import Mode
from gaussjax.ops.plans.axis import apply_bank, multiply_axis
from gaussjax.ops.plans.job import Job, combine
from gaussjax.ops.taps import Taps, compose

_TILE, _TAPS = 4, 3
_PLANES = _TILE + _TAPS - 1


def _evaluation(coefficients: int) -> np.ndarray:
    """Evaluates a polynomial at five points and at infinity. These keep rounding errors low."""
    points = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])
    return np.vstack([np.vander(points, coefficients, increasing=True), np.eye(coefficients)[-1]])


# Correlation is the transpose of polynomial multiplication by evaluation and interpolation.
_INPUT = np.linalg.inv(_evaluation(_PLANES)).T
_KERNEL = _evaluation(_TAPS)
_OUTPUT = _evaluation(_TILE).T


def winograd(x: jax.Array, weights: jax.Array, basis: Basis, job: Job) -> jax.Array:
    """Computes the layer."""
    gains = outer_products(tuple((s[:, None, ::-1] * _KERNEL[None]).sum(2) for s in basis.stencils))
    return _tiled(x, gains.reshape(len(gains), -1), weights, basis.gaussians, job.mode)


def dense(x: jax.Array, kernel: jax.Array, mode: Mode) -> jax.Array:
    """Applies an ordinary three-tap Flax kernel: a layer with single taps for its basis."""
    ndim = kernel.ndim - 2
    gains = functools.reduce(np.kron, [_KERNEL.T] * ndim)
    return _tiled(x, gains, kernel.reshape(-1, *kernel.shape[-2:]), [np.ones(1)] * ndim, mode)


def _tiled(
    x: jax.Array, gains: Taps, weights: jax.Array, smoothing: Sequence[Taps], mode: Mode
) -> jax.Array:
    """Transforms tiles of the input, mixes channels plane by plane, and transforms back."""
    batch, *space, channels = x.shape
    ndim, dtype = len(space), working_dtype(x.dtype)
    tiles = [-(-size // _TILE) for size in space]

    # Each pass adds a plane axis in front, and leaves its tile axis next to those.
    planes = x.astype(dtype)
    for axis, (gaussian, count) in enumerate(zip(smoothing, tiles, strict=True)):
        start = -(len(gaussian) // 2) - _TAPS // 2
        transform = AxisMap(compose(gaussian, _INPUT), start, _TILE, count, mode)
        planes = apply_bank(jnp.moveaxis(planes, 2 * axis + 1, axis), transform, axis)

    kernels = combine(gains, weights.astype(dtype))
    rows = batch * math.prod(tiles)
    planes = planes.reshape(_PLANES**ndim, rows, channels)
    mixed = jnp.matmul(planes, kernels, precision=lax.Precision.HIGHEST)

    features = weights.shape[-1]
    for axis in range(ndim):
        inner = _PLANES ** (ndim - 1 - axis) * rows * features
        mixed = multiply_axis(
            jnp.asarray(_OUTPUT, dtype), mixed.reshape(_TILE**axis, _PLANES, inner)
        )
    mixed = mixed.reshape(*[_TILE] * ndim, *tiles[::-1], batch, features)
    tile_then_offset = [i for axis in range(ndim) for i in (2 * ndim - 1 - axis, axis)]
    mixed = mixed.transpose(2 * ndim, *tile_then_offset, 2 * ndim + 1)
    mixed = mixed.reshape(batch, *(count * _TILE for count in tiles), features)
    return mixed[:, *(slice(size) for size in space)].astype(x.dtype)
