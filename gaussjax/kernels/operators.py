"""The linear operators of a kernel layer: patches, pooling, and the lift to rotations."""

import math
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, check_choice, spatial_axes, whole_number
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.deformations import similarity_field, warp
from gaussjax.ops.dense import windows, with_margins
from gaussjax.ops.filters import apply_maps
from gaussjax.ops.matrix_functions import matmul
from gaussjax.ops.plans.axis import multiply_axis
from gaussjax.ops.taps import gaussian_taps

Grid = Literal["start", "centred", "inner"]
_SMALL_MAP = 64


def extract_patches(x: ArrayLike, size: int, *, mode: Mode = "constant") -> jax.Array:
    """The operator P: gives each position of `(*batch, height, width, channels)` its patch.

    The patches are divided by `size`, the root of their area, so that with `wrap` P preserves the
    norm. Their entries are in the order of a flattened Flax kernel.

    >>> extract_patches(jnp.ones((5, 5, 2)), 3).shape
    (5, 5, 18)
    """
    check_mode(mode)
    sizes = (whole_number("The patch size", size, minimum=1),) * 2
    return windows(with_margins(as_floats(x), sizes, mode), sizes, (1, 1)) / size


def pool(x: ArrayLike, stride: int, *, grid: Grid = "start", mode: Mode = "constant") -> jax.Array:
    """The operator A: averages under a Gaussian of sigma stride / √2, and subsamples.

    Args:
        x: Shape `(*batch, height, width, channels)`.
        stride: The spacing of the outputs, which is also the Gaussian's radius.
        grid: Where the windows are centred. `start` is this library's usual 0, stride, 2 · stride,
            with no blur at stride 1. `centred` has as many windows, placed symmetrically, so that
            it commutes with flips and quarter turns. `inner` has n // stride − 1, from `stride`
            on, as in Bietti and Mairal's stability study.
        mode: Border rule.
    """
    x = as_floats(x)
    check_mode(mode)
    maps = {axis: pooling_map(x.shape[axis], stride, grid, mode) for axis in spatial_axes(x, 2)}
    return apply_maps(x, maps)


def weighted_pool(
    x: jax.Array, weights: jax.Array, stride: int, grid: Grid, mode: Mode = "constant"
) -> jax.Array:
    """Returns `pool(weights[..., None] * x)`. On a small map the weights join the pool's matrix."""
    if max(x.shape[-3:-1]) > _SMALL_MAP or stride == 1:
        return pool(weights[..., None] * x, stride, grid=grid, mode=mode)
    rows, columns = (pooling_matrix(n, stride, grid, mode).astype(x.dtype) for n in x.shape[-3:-1])
    across = matmul(jax.lax.broadcast_to_rank(columns, x.ndim) * weights[..., None, :], x)
    down = multiply_axis(rows, across.reshape(-1, x.shape[-3], len(columns) * x.shape[-1]))
    return down.reshape(*x.shape[:-3], len(rows), len(columns), x.shape[-1])


def pooling_matrix(size: int, stride: int, grid: Grid, mode: Mode = "constant") -> jax.Array:
    """Returns `pool` along one axis, as `(outputs, size)`."""
    return pooling_map(size, stride, grid, mode).matrix(size)[0]


def pooling_map(size: int, stride: int, grid: Grid, mode: Mode = "constant") -> AxisMap:
    """Describes `pool` along one axis."""
    check_choice("grid", grid, get_args(Grid))
    count, sigma = -(-size // whole_number("stride", stride, minimum=1)), stride / math.sqrt(2)
    if grid == "inner":
        if size < 2 * stride:
            raise ValueError(f"A map of {size} has no inner window at stride {stride}; lower it.")
        taps = gaussian_taps(sigma, radius=stride)
        return AxisMap(taps[None], 0, stride, size // stride - 1, mode)
    radius = 0 if stride == 1 else stride
    halves = size - 1 - (count - 1) * stride if grid == "centred" else 0
    # A centre may lie between two samples, so take every other tap of a Gaussian twice as fine.
    taps = gaussian_taps(2 * sigma, radius=2 * radius)[halves % 2 :: 2]
    return AxisMap(taps[None] / taps.sum(), -(-halves // 2) - radius, stride, count, mode)


def lift(images: ArrayLike, rotations: int) -> jax.Array:
    """Puts square images on the roto-translation group, with an axis of angles before space.

    Copy r is the image in the frame of the angle r / rotations of a turn. A layer applied to the
    copies takes patches and pools within each frame, so it is equivariant: turning the image by
    one step rolls that axis. A mean over it at the end is invariant. All this is exact for quarter
    turns; the angles between them are interpolated.
    """
    images = as_floats(images)
    axes = spatial_axes(images, 2)
    size = images.shape[axes[0]], images.shape[axes[1]]
    if whole_number("rotations", rotations, minimum=4) % 4 or size[0] != size[1]:
        raise ValueError(
            f"{rotations} rotations of {size[0]}×{size[1]} images were asked for; use a multiple "
            "of 4, and square images."
        )
    quarters = jnp.stack([jnp.rot90(images, k, (axes[0], axes[1])) for k in range(4)], -4)
    fields = [similarity_field(size, degrees=360 * r / rotations) for r in range(1, rotations // 4)]
    copies = jnp.stack([quarters, *(warp(quarters, f, mode="constant") for f in fields)], -4)
    return jax.lax.collapse(copies, -5, -3)


def recover(
    pooled: ArrayLike, size: int, stride: int, shape: tuple[int, int], *, grid: Grid = "centred"
) -> np.ndarray:
    """Returns the images x, of height and width `shape`, from `pool(extract_patches(x, size))`.

    Each entry of a patch is a linear function, which the kernel's space contains, so a layer's
    output determines that much. It determines x if `stride` is at most `size`; beyond, the result
    is only the smallest image that fits. Nothing makes the recovery stable under noise.
    """
    pooled = np.asarray(pooled, np.float64)
    inverses = []
    for length in shape:
        pooling = np.asarray(pooling_matrix(length, stride, grid), np.float64)
        shifts = np.stack([np.eye(length, k=tap - (size - 1) // 2) for tap in range(size)])
        inverse = np.linalg.pinv((pooling @ shifts).reshape(-1, length))
        inverses.append(inverse.reshape(length, size, -1))
    split = pooled.reshape(*pooled.shape[:-1], size, size, -1)
    return size * np.einsum("yai,xbj,...ijabc->...yxc", *inverses, split, optimize=True)
