"""Ordinary convolutions and patches, on this library's grid and with its borders."""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gaussjax.ops.arguments import spatial_axes
from gaussjax.ops.borders import Mode, extend, margins, source_indices
from gaussjax.ops.plans import choice, winograd


def with_margins(x: jax.Array, sizes: Sequence[int], mode: Mode) -> jax.Array:
    """Extends `(*batch, *space, channels)` so that a window of `sizes` fits at each position."""
    for axis, size in zip(spatial_axes(x, len(sizes)), sizes, strict=True):
        x = extend(x, axis, *margins(size), mode)
    return x


def windows(x: jax.Array, sizes: Sequence[int], strides: Sequence[int]) -> jax.Array:
    """Lays each window that fits along the channels, in the order of a flattened Flax kernel."""
    space = x.shape[-1 - len(sizes) : -1]
    slices = [
        [slice(first, first + length - size + 1, stride) for first in range(size)]
        for length, size, stride in zip(space, sizes, strides, strict=True)
    ]
    return jnp.concatenate([x[..., *window, :] for window in itertools.product(*slices)], -1)


def xla_correlate(x: jax.Array, kernel: jax.Array, strides: Sequence[int], mode: Mode) -> jax.Array:
    """Correlates `(batch, *space, in)` with a Flax kernel, by XLA's own convolution."""
    padding = list(map(margins, kernel.shape[:-2]))
    if mode != "constant":
        x, padding = with_margins(x, kernel.shape[:-2], mode), [(0, 0)] * len(padding)
    numbers = flax_layout(x.ndim - 2)
    return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=numbers)


@functools.partial(jax.jit, static_argnames=("mode", "method"))
def correlate(
    x: jax.Array, kernel: jax.Array, mode: Mode = "constant", method: str = "auto"
) -> jax.Array:
    """Correlates `(*batch, *space, in)` with a Flax kernel at stride 1, by the fastest plan."""
    sizes = kernel.shape[:-2]
    shape, ones = (*x.shape[:-1], kernel.shape[-1]), [1] * len(sizes)
    x = lax.collapse(x[None], 0, x.ndim - len(sizes))
    method = choice.dense_method(x.shape, kernel.shape) if method == "auto" else method
    if method == "winograd":
        y = winograd.dense(x, kernel, mode)
    elif method == "patches":
        y = windows(with_margins(x, sizes, mode), sizes, ones) @ kernel.reshape(-1, shape[-1])
    elif method == "matrix":
        y = lax.collapse(x, 1) @ _whole_matrix(kernel, x.shape[1:-1], mode)
    else:
        y = xla_correlate(x, kernel, ones, mode)
    return y.reshape(shape)


def _whole_matrix(kernel: jax.Array, space: Sequence[int], mode: Mode) -> jax.Array:
    """Returns the matrix from a whole map to a whole map, which skips the padding's zeros."""
    sources = [
        source_indices(
            np.arange(length)[:, None] + np.arange(size) - margins(size)[0], length, mode
        )
        for length, size in zip(space, kernel.shape, strict=False)
    ]

    def block(read: tuple[int, ...], written: tuple[int, ...]) -> jax.Array:
        taps = [np.flatnonzero(s[w] == r) for s, r, w in zip(sources, read, written, strict=True)]
        zero = jnp.zeros(kernel.shape[-2:], kernel.dtype)
        return sum((kernel[tap] for tap in itertools.product(*(t.tolist() for t in taps))), zero)

    pixels = list(np.ndindex(*space))
    return jnp.block([[block(read, written) for written in pixels] for read in pixels])


def flax_layout(ndim: int) -> lax.ConvDimensionNumbers:
    """Describes channels-last maps and `(*taps, in, out)` kernels, with `ndim` spatial axes."""
    maps = (0, ndim + 1, *range(1, ndim + 1))
    return lax.ConvDimensionNumbers(maps, (ndim + 1, ndim, *range(ndim)), maps)
