"""Gaussian filtering with SciPy's numbers."""

import functools
from collections.abc import Mapping, Sequence

import jax
from jax.typing import ArrayLike

from gaussjax.ops.arguments import (
    Axes,
    as_floats,
    check_choice,
    per_axis,
    resolve_axes,
    working_dtype,
)
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.plans.axis import METHODS, apply_filter
from gaussjax.ops.taps import Radius, Sigma, gaussian_taps, is_traced, resolve_radius


def gaussian_filter(
    x: ArrayLike,
    sigma: Sigma,
    order: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
    mode: Mode | Sequence[Mode] = "reflect",
    truncate: float = 4.0,
    radius: Radius = None,
    method: str = "auto",
) -> jax.Array:
    """Convolves with a Gaussian or its derivatives, as `scipy.ndimage.gaussian_filter` does.

    `sigma`, `order`, `mode` and `radius` each take one value, or one for each of `axes`.

    Args:
        x: An array of any rank. Integers are filtered as float32.
        sigma: Width in pixels; 0 leaves an axis alone. May be traced if `radius` is given.
        order: Number of derivatives.
        axes: The axes to filter. As in SciPy the default is all of them, so pass `(-3, -2)` for
            channels-last images.
        mode: Border rule: `constant`, `nearest`, `reflect`, `mirror` or `wrap`.
        truncate: The filter ends at this many sigmas.
        radius: Taps on each side of the centre. Overrides `truncate`.
        method: `auto`, `stencil`, `matrix` or `fft`. Only `stencil` keeps a NaN as local as SciPy.

    Returns:
        An array with the shape and floating type of `x`.

    >>> import jax.numpy as jnp
    >>> slope = gaussian_filter(jnp.arange(16.0), 1.0, order=1)
    >>> round(float(slope[8]), 3)
    1.0
    """
    x = as_floats(x)
    maps = gaussian_maps(x.shape, sigma, order, axes, mode, truncate, radius, strides=1)
    return apply_maps(x, maps, method)


def gaussian_maps(
    shape: Sequence[int],
    sigma: Sigma,
    order: int | Sequence[int],
    axes: Axes,
    mode: Mode | Sequence[Mode],
    truncate: float,
    radius: Radius,
    strides: int | Sequence[int],
) -> dict[int, AxisMap]:
    """Returns the map for each axis that a Gaussian filter changes."""
    axes = resolve_axes(axes, len(shape))
    options = {"sigma": sigma, "order": order, "mode": mode, "radius": radius, "strides": strides}
    columns = [per_axis(name, value, len(axes)) for name, value in options.items()]
    maps = {}
    for axis, width, degree, border, reach, stride in zip(axes, *columns, strict=True):
        check_mode(border)
        taps = gaussian_taps(width, order=degree, radius=resolve_radius(width, reach, truncate))
        if is_traced(width) or width > 0 or stride > 1:
            maps[axis] = AxisMap.convolution(taps, shape[axis], border, stride=stride)
    return maps


@functools.partial(jax.jit, static_argnames="method")
def apply_maps(x: jax.Array, maps: Mapping[int, AxisMap], method: str = "auto") -> jax.Array:
    """Applies one filter along each of several axes, rounding to the type of `x` only once."""
    check_choice("method", method, METHODS)
    if x.size == 0:
        return x.reshape([maps[i].length if i in maps else n for i, n in enumerate(x.shape)])
    result = x.astype(working_dtype(x.dtype))
    for axis, axis_map in maps.items():
        result = apply_filter(result, axis_map, axis, method)
    return result.astype(x.dtype)
