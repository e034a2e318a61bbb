"""Three ways to apply an `AxisMap`.

Each plan takes `(outer, size, inner)` and returns `(outer, filters, length, inner)`.
"""

import dataclasses
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from scipy.fft import next_fast_len

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import extend
from gaussjax.ops.plans import choice


def apply_bank(x: jax.Array, axis_map: AxisMap, axis: int, method: str = "auto") -> jax.Array:
    """Applies the map, replacing `axis` by two axes: `(filters, length)`."""
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    dtype = working_dtype(x.dtype)
    weights = jnp.asarray(axis_map.weights, dtype)
    axis_map = dataclasses.replace(axis_map, weights=weights).folded(size)
    flat = x.astype(dtype).reshape(math.prod(before), size, math.prod(after))
    if method == "auto":
        method = choice.axis_method(axis_map, flat.shape)
    result = _PLANS[method](flat, axis_map).astype(x.dtype)
    return result.reshape(*before, len(weights), axis_map.length, *after)


def apply_filter(x: jax.Array, axis_map: AxisMap, axis: int, method: str = "auto") -> jax.Array:
    """Applies a map that holds a single filter, keeping the number of axes."""
    return apply_bank(x, axis_map, axis, method).squeeze(axis)


def multiply_axis(matrix: jax.Array, x: jax.Array) -> jax.Array:
    """Multiplies the middle axis of `(outer, size, inner)` by a matrix, at full precision."""
    if choice.is_wide(x.shape[2]):
        # Unlike a contraction, a batched product leaves the data where it lies.
        stacked = jnp.broadcast_to(matrix, (x.shape[0], *matrix.shape))
        return jnp.matmul(stacked, x, precision=lax.Precision.HIGHEST)
    product = jnp.matmul(x.swapaxes(1, 2), matrix.T, precision=lax.Precision.HIGHEST)
    return product.swapaxes(1, 2)


def _extended(x: jax.Array, axis_map: AxisMap, count: int) -> jax.Array:
    """Returns the first `count` samples that the map reads."""
    return extend(x, 1, -axis_map.start, axis_map.start + count - x.shape[1], axis_map.mode)


def _stencil(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Sums shifted slices, which XLA fuses into one pass. For short filters."""
    outer, _, inner = x.shape
    length, stride = axis_map.length, axis_map.stride
    rows = length + (axis_map.width - 1) // stride
    phases = _extended(x, axis_map, rows * stride).reshape(outer, 1, rows, stride, inner)
    total = jnp.zeros((), x.dtype)
    for tap in range(axis_map.width):
        row, phase = divmod(tap, stride)
        # One long axis vectorises even when there are only three channels.
        samples = phases[:, :, :, phase].reshape(outer, 1, rows * inner)
        samples = lax.slice_in_dim(samples, row * inner, (row + length) * inner, axis=2)
        total += axis_map.weights[None, :, tap, None] * samples
    return total.reshape(outer, len(axis_map.weights), length, inner)


def _blockwise(
    x: jax.Array, axis_map: AxisMap, block: int, apply: Callable[[jax.Array], jax.Array]
) -> jax.Array:
    """Computes `block` outputs at a time, by calling `apply` on the windows that they read."""
    outer, _, inner = x.shape
    count, hop, span = -(-axis_map.length // block), block * axis_map.stride, axis_map.span(block)
    if count == 1:
        windows = _extended(x, axis_map, span)
    else:
        pieces = -(-span // hop)
        hops = _extended(x, axis_map, (count + pieces - 1) * hop)
        hops = hops.reshape(outer, count + pieces - 1, hop, inner)
        windows = jnp.concatenate([hops[:, i : i + count] for i in range(pieces)], 2)[:, :, :span]
    filters = len(axis_map.weights)
    blocks = apply(windows.reshape(outer * count, span, inner))
    blocks = blocks.reshape(outer, count, filters, block, inner).swapaxes(1, 2)
    return blocks.reshape(outer, filters, count * block, inner)[:, :, : axis_map.length]


def _matrix(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Multiplies by the map's matrix, or on a long axis by one small block of it, repeatedly."""
    outer, size, inner = x.shape
    block = choice.matrix_block(axis_map, size)
    if block is None:
        product = multiply_axis(axis_map.matrix(size).reshape(-1, size), x)
        return product.reshape(outer, len(axis_map.weights), axis_map.length, inner)
    band = axis_map.band(block).reshape(-1, axis_map.span(block))
    return _blockwise(x, axis_map, block, lambda windows: multiply_axis(band, windows))


def _fft(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Multiplies spectra, by overlap-save on a long axis. For long filters."""
    block = choice.fft_block(axis_map)
    size = next_fast_len(axis_map.span(block), real=True)
    response = jnp.fft.rfft(axis_map.weights, size).conj()

    def correlate(windows: jax.Array) -> jax.Array:
        spectrum = jnp.fft.rfft(windows.swapaxes(1, 2), size)
        filtered = jnp.fft.irfft(spectrum[:, :, None] * response[None, None], size)
        return jnp.moveaxis(filtered[..., : block * axis_map.stride : axis_map.stride], 1, -1)

    return _blockwise(x, axis_map, block, correlate)


_PLANS = {"stencil": _stencil, "matrix": _matrix, "fft": _fft}
METHODS = ("auto", *_PLANS)
