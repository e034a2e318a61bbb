"""Changes of resolution. Sample i of a coarse grid lies on sample i · stride of the fine one."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.ops.arguments import (
    as_floats,
    per_axis,
    resolve_axes,
    strides_per_axis,
    working_dtype,
)
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import Mode, check_mode, extend
from gaussjax.ops.filters import apply_maps, gaussian_maps
from gaussjax.ops.plans.axis import apply_bank
from gaussjax.ops.taps import Radius, Sigma, Taps, as_sigma, resolve_radius

IMAGE_AXES = (-3, -2)


def gaussian_downsample(
    x: ArrayLike,
    sigma: Sigma,
    strides: int | Sequence[int] = 2,
    *,
    axes: int | Sequence[int] = IMAGE_AXES,
    mode: Mode = "reflect",
    truncate: float = 4.0,
    radius: Radius = None,
    method: str = "auto",
) -> jax.Array:
    """Returns every stride-th sample of `gaussian_filter`, computing only those.

    An axis of n samples becomes `ceil(n / stride)`. By default the axes are those of
    channels-last images; the other arguments are as in `gaussian_filter`.

    >>> gaussian_downsample(jnp.ones((7, 8, 3)), 1.0).shape
    (4, 4, 3)
    """
    x = as_floats(x)
    strides = strides_per_axis(strides, len(resolve_axes(axes, x.ndim)))
    maps = gaussian_maps(x.shape, sigma, 0, axes, mode, truncate, radius, strides)
    return apply_maps(x, maps, method)


def gaussian_upsample(
    x: ArrayLike,
    sigma: Sigma,
    strides: int | Sequence[int] = 2,
    *,
    axes: int | Sequence[int] = IMAGE_AXES,
    mode: Mode = "reflect",
    truncate: float = 4.0,
    radius: Radius = None,
) -> jax.Array:
    """Enlarges each axis `stride` times, by Gaussian-weighted averages of the input's samples.

        y[p] = Σ_i G(p - i · stride) · x[i] / Σ_i G(p - i · stride)

    The division keeps a constant image constant, with no checkerboard. `sigma` and `radius` are
    in output pixels, and the filter always reaches the nearest input sample. The border rule
    extends the input.

    >>> gaussian_upsample(jnp.ones((4, 5, 3)), 1.0).shape
    (8, 10, 3)
    """
    x = as_floats(x)
    axes = resolve_axes(axes, x.ndim)
    check_mode(mode)
    sigmas, radii = per_axis("sigma", sigma, len(axes)), per_axis("radius", radius, len(axes))
    maps = {}
    for axis, width, reach, stride in zip(
        axes, sigmas, radii, strides_per_axis(strides, len(axes)), strict=True
    ):
        reach = max(resolve_radius(width, reach, truncate), stride // 2)
        inputs = np.arange(-(reach // stride), (reach + stride - 1) // stride + 1)
        distances = abs(np.arange(stride)[:, None] - stride * inputs)
        # A softmax over what exceeds the nearest distance stays finite as sigma falls to 0.
        excess = distances**2 - distances.min(axis=1, keepdims=True) ** 2
        logits = -0.5 * excess / jnp.maximum(as_sigma(width), 1e-3) ** 2
        weights = jax.nn.softmax(logits, where=distances <= reach)
        maps[axis] = AxisMap(weights, int(inputs[0]), 1, x.shape[axis], mode)
    return _interleave(x, maps)


@jax.jit
def _interleave(x: jax.Array, maps: dict[int, AxisMap]) -> jax.Array:
    """Applies one filter for each position between two input samples, and merges the results."""
    result = x.astype(working_dtype(x.dtype))
    for axis, axis_map in maps.items():
        phases = apply_bank(result, axis_map, axis).swapaxes(axis, axis + 1)
        result = jax.lax.collapse(phases, axis, axis + 2)
    return result.astype(x.dtype)


def downsample(
    x: jax.Array, taps: Sequence[Taps], strides: Sequence[int], axes: Sequence[int], mode: Mode
) -> jax.Array:
    """Convolves each axis with its taps, and keeps every stride-th sample."""
    maps = {
        axis: AxisMap.convolution(axis_taps, x.shape[axis], mode, stride=stride)
        for axis, axis_taps, stride in zip(axes, taps, strides, strict=True)
    }
    return apply_maps(x, maps)


@functools.partial(jax.jit, static_argnames=("strides", "mode"))
def polyphase_components(x: jax.Array, strides: tuple[int, ...], mode: Mode) -> jax.Array:
    """Splits `(*batch, *space, channels)` into its grids: `(*batch, grids, *coarse, channels)`."""
    first = x.ndim - 1 - len(strides)
    for axis, stride in enumerate(strides, start=first):
        x = extend(x, axis, 0, -x.shape[axis] % stride, mode)
    coarse = [size // stride for size, stride in zip(x.shape[first:-1], strides, strict=True)]
    pairs = [size for pair in zip(coarse, strides, strict=True) for size in pair]
    split = x.reshape(*x.shape[:first], *pairs, x.shape[-1])
    offsets = range(first + 1, split.ndim - 1, 2)
    split = jnp.moveaxis(split, offsets, range(first, first + len(strides)))
    return split.reshape(*x.shape[:first], math.prod(strides), *coarse, x.shape[-1])


@functools.partial(jax.jit, static_argnames=("strides", "mode"))
def polyphase_select(
    maps: Sequence[jax.Array], strides: tuple[int, ...], mode: Mode
) -> list[jax.Array]:
    """Subsamples all `maps` on the grid where the first has most energy, example by example."""
    components = [polyphase_components(x, strides, mode) for x in maps]
    lead = components[0].astype(working_dtype(maps[0].dtype))
    grid_axis = -len(strides) - 2
    energy = jnp.square(lead).sum(tuple(range(grid_axis + 1, 0)), keepdims=True)
    best = energy.argmax(grid_axis, keepdims=True)
    return [jnp.take_along_axis(c, best, grid_axis).squeeze(grid_axis) for c in components]
