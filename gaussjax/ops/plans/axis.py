"""Three ways to apply an `AxisMap`.

Each plan takes `(outer, size, inner)` and returns `(outer, filters, length, inner)`, in any shape.
"""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy.fft import next_fast_len

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import extend
from gaussjax.ops.plans import choice
from gaussjax.ops.plans.sliding import sliding_sum

METHODS = ("auto", "stencil", "matrix", "fft")


def apply_bank(x: jax.Array, axis_map: AxisMap, axis: int, method: str = "auto") -> jax.Array:
    """Applies the map, replacing `axis` by two axes: `(filters, length)`."""
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    dtype = working_dtype(x.dtype)
    weights = jnp.asarray(axis_map.weights, dtype)
    axis_map = dataclasses.replace(axis_map, weights=weights).folded(size)
    flat = x.astype(dtype).reshape(math.prod(before), size, math.prod(after))
    if method == "auto":
        method = choice.axis_method(axis_map, size)
    result = {"stencil": _stencil, "matrix": _matrix, "fft": _fft}[method](flat, axis_map)
    if method == "stencil" and after and choice.is_too_short_to_vectorise(after[-1]):
        result = lax.optimization_barrier(result)  # or XLA fuses the reshape, and loops over that
    return result.astype(x.dtype).reshape(*before, len(weights), axis_map.length, *after)


def apply_filter(x: jax.Array, axis_map: AxisMap, axis: int, method: str = "auto") -> jax.Array:
    """Applies a map that holds a single filter, keeping the number of axes."""
    return apply_bank(x, axis_map, axis, method).squeeze(axis)


def multiply_axis(matrix: jax.Array, x: jax.Array) -> jax.Array:
    """Multiplies the middle axis of `(outer, size, inner)` by a matrix, at full precision."""
    if choice.is_wide(*x.shape[1:]):
        # Unlike a contraction, a batched product leaves the data where it lies.
        stacked = jnp.broadcast_to(matrix, (x.shape[0], *matrix.shape))
        return jnp.matmul(stacked, x, precision=lax.Precision.HIGHEST)
    product = jnp.matmul(x.swapaxes(1, 2), matrix.T, precision=lax.Precision.HIGHEST)
    return product.swapaxes(1, 2)


def _extended(x: jax.Array, axis_map: AxisMap, count: int) -> jax.Array:
    """Returns the first `count` samples that the map reads."""
    return extend(x, 1, -axis_map.start, axis_map.start + count - x.shape[1], axis_map.mode)


def _rows(x: jax.Array, axis_map: AxisMap, count: int) -> jax.Array:
    """Returns those samples as `(outer · inner, count)`."""
    outer, size, inner = x.shape
    return _extended(x.swapaxes(1, 2).reshape(outer * inner, size), axis_map, count)


def _stencil(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Sums shifted slices, which XLA fuses into one pass. For short filters."""
    outer, _, inner = x.shape
    length, stride, (filters, width) = axis_map.length, axis_map.stride, axis_map.weights.shape
    rows = length + (width - 1) // stride
    phases = _extended(x, axis_map, rows * stride).reshape(outer, 1, rows, stride, inner)
    total = jnp.zeros((), x.dtype)
    for phase in range(min(stride, width)):
        weights = axis_map.weights[None, :, phase::stride]
        # One long axis vectorises even when there are only three channels.
        samples = phases[:, :, : length + weights.shape[-1] - 1, phase]
        total += sliding_sum(lax.collapse(samples, 2).repeat(filters, 1), weights, inner)
    return total


def _matrix(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Multiplies by the map's matrix, or on a long axis by the few blocks that it repeats."""
    outer, size, inner = x.shape
    block = choice.matrix_block(axis_map, size)
    if block is None:
        return multiply_axis(axis_map.matrix(size).reshape(-1, size), x)
    filters, hop, span = len(axis_map.weights), block * axis_map.stride, axis_map.span(block)
    count, pieces = -(-axis_map.length // block), -(-span // hop)
    band, hops = axis_map.band(block).reshape(-1, span), count + pieces - 1
    if choice.should_copy_windows(axis_map, inner):
        samples = _extended(x, axis_map, hops * hop).reshape(outer, hops, hop, inner)
        windows = [samples[:, i : i + count, : span - i * hop] for i in range(pieces)]
        blocks = multiply_axis(band, lax.collapse(jnp.concatenate(windows, axis=2), 0, 2))
        blocks = blocks.reshape(outer, count, filters, block, inner)
        return _join(jnp.moveaxis(blocks, -1, 1), axis_map.length)
    # A short convolution, whose channels are the samples in a hop, reads the windows in place.
    blocks = lax.conv_general_dilated(
        _rows(x, axis_map, hops * hop).reshape(outer * inner, hops, hop),
        jnp.pad(band.T, ((0, pieces * hop - span), (0, 0))).reshape(pieces, hop, filters * block),
        window_strides=(1,),
        padding="VALID",
        dimension_numbers=("NHC", "HIO", "NHC"),
        precision=lax.Precision.HIGHEST,
    )
    return _join(blocks.reshape(outer, inner, count, filters, block), axis_map.length)


def _fft(x: jax.Array, axis_map: AxisMap) -> jax.Array:
    """Multiplies spectra, by overlap-save on a long axis. For long filters."""
    outer, _, inner = x.shape
    block = choice.fft_block(axis_map)
    count, hop, span = -(-axis_map.length // block), block * axis_map.stride, axis_map.span(block)
    rows = _rows(x, axis_map, (count - 1) * hop + span)
    windows = jax.vmap(lambda first: lax.dynamic_slice_in_dim(rows, first, span, 1), out_axes=1)
    size = next_fast_len(span, real=True)
    spectra = jnp.fft.rfft(windows(hop * np.arange(count)) if count > 1 else rows[:, None], size)
    response = jnp.fft.rfft(axis_map.weights, size).conj()
    filtered = jnp.fft.irfft(spectra[:, :, None] * response[None, None], size)
    blocks = filtered[..., : hop : axis_map.stride]
    return _join(blocks.reshape(outer, inner, *blocks.shape[1:]), axis_map.length)


def _join(blocks: jax.Array, length: int) -> jax.Array:
    """Turns `(outer, inner, count, filters, block)` into `(outer, filters, length, inner)`."""
    return lax.collapse(blocks.transpose(0, 3, 2, 4, 1), 2, 4)[:, :, :length]
