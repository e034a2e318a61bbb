"""Geometric changes to images."""

import functools
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import (
    as_floats,
    check_choice,
    spatial_axes,
    whole_number,
    working_dtype,
)
from gaussjax.ops.borders import Mode, check_mode, extend, period, sample


def shift(
    x: ArrayLike, offsets: ArrayLike | tuple[int, ...], *, mode: Mode = "nearest"
) -> jax.Array:
    """Moves the content by whole pixels, as `scipy.ndimage.shift` does: y[p] = x[p - offsets].

    Args:
        x: Shape `(*batch, *space, channels)`.
        offsets: One integer for each spatial axis; `(1, 0)` moves an image down. May be traced.
        mode: The border rule that fills the gap.

    >>> shift(jnp.array([[1], [2], [3]]), (1,)).ravel().tolist()
    [1, 1, 2]
    """
    x, steps = jnp.asarray(x), jnp.asarray(offsets)
    check_mode(mode)
    if steps.ndim != 1 or not jnp.issubdtype(steps.dtype, jnp.integer):
        raise ValueError(f"offsets is {offsets}; give one integer for each spatial axis.")
    for axis, step in zip(spatial_axes(x, len(steps)), steps, strict=True):
        x = sample(x, jnp.arange(x.shape[axis]) - step, axis, mode)
    return x


def random_shift(
    key: jax.Array,
    images: ArrayLike,
    *,
    radius: int = 1,
    mode: Mode = "nearest",
    include_zero: bool = True,
) -> jax.Array:
    """Moves each of `(batch, *space, channels)` images by whole pixels of its own.

    The offsets are uniform on the square of those up to `radius` along each axis.
    """
    images = jnp.asarray(images)
    if images.ndim < 3:
        raise ValueError(f"The images have shape {images.shape}; use (batch, *space, channels).")
    grid = (2 * whole_number("radius", radius, minimum=1) + 1,) * (images.ndim - 2)
    cells = math.prod(grid)
    # Counting on from the centre puts the zero shift first, where it is easy to leave out.
    draws = jax.random.randint(key, images.shape[:1], 0 if include_zero else 1, cells)
    offsets = jnp.stack(jnp.unravel_index((draws + cells // 2) % cells, grid), axis=-1) - radius
    return jax.vmap(functools.partial(shift, mode=mode))(images, offsets)


def fourier_shift(
    x: ArrayLike, offsets: ArrayLike | tuple[float, ...], *, mode: Mode = "reflect"
) -> jax.Array:
    """Moves the content by any fraction of a pixel, without the blur of linear interpolation.

    It turns the phases of the extended signal's spectrum, so values can overshoot at sharp edges.

    Args:
        x: Shape `(*batch, *space, channels)`.
        offsets: One number for each spatial axis, with the signs of `shift`. May be traced.
        mode: A border rule that repeats: `reflect`, `mirror` or `wrap`.

    >>> wave = jnp.cos(jnp.arange(4) * jnp.pi / 2)[:, None]
    >>> round(float(fourier_shift(wave, (0.5,), mode="wrap")[0, 0]), 3)
    0.707
    """
    x, steps = as_floats(x), jnp.asarray(offsets)
    check_choice("mode", mode, ("reflect", "mirror", "wrap"))
    if steps.ndim != 1:
        raise ValueError(f"offsets is {offsets}; give one number for each spatial axis.")
    result = x.astype(working_dtype(x.dtype))
    for axis, step in zip(spatial_axes(x, len(steps)), steps.astype(result.dtype), strict=True):
        size = x.shape[axis]
        repeat = period(size, mode) or size
        spectrum = jnp.fft.rfft(extend(result, axis, 0, repeat - size, mode), axis=axis)
        turns = jnp.exp(-2j * jnp.pi * step * jnp.fft.rfftfreq(repeat, dtype=result.dtype))
        spectrum *= jnp.expand_dims(turns, [i for i in range(x.ndim) if i != axis])
        result = jax.lax.slice_in_dim(jnp.fft.irfft(spectrum, repeat, axis), 0, size, axis=axis)
    return result.astype(x.dtype)


def crop(
    x: ArrayLike, size: tuple[int, ...], offsets: ArrayLike | tuple[int, ...] | None = None
) -> jax.Array:
    """Cuts a window from the centre of a larger image, with the content moved by whole `offsets`.

    This is a true shift: what enters the window is the image itself. The window stops at the
    image's edge.

    >>> crop(jnp.arange(5)[:, None], (3,), (1,)).ravel().tolist()
    [0, 1, 2]
    """
    x = jnp.asarray(x)
    steps = jnp.zeros(len(size), int) if offsets is None else jnp.asarray(offsets)
    for axis, length, step in zip(spatial_axes(x, len(size)), size, steps, strict=True):
        if length > x.shape[axis]:
            raise ValueError(f"size is {size}; use one that fits an image of shape {x.shape}.")
        start = jnp.maximum((x.shape[axis] - length) // 2 - step, 0)
        x = jax.lax.dynamic_slice_in_dim(x, start, length, axis)
    return x
