"""The operator norm of a convolution."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.ops.arguments import (
    as_floats,
    check_choice,
    per_axis,
    strides_per_axis,
    whole_number,
    working_dtype,
)
from gaussjax.ops.borders import Mode, check_mode, margins, source_indices
from gaussjax.ops.dense import xla_correlate
from gaussjax.ops.matrix_functions import matmul
from gaussjax.ops.norms import safe_norm
from gaussjax.spectral.flattened import largest_singular_values, matrix_norm

Method = Literal["auto", "exact", "estimate", "bound", "quick-bound"]
_MAX_EXACT, _AUTO_EXACT, _LANCZOS_STEPS = 2**26, 2**19, 96
Sizes = tuple[int, ...]


def conv_norm(
    kernel: ArrayLike,
    input_size: int | Sequence[int],
    *,
    mode: Mode,
    strides: int | Sequence[int] = 1,
    method: Method = "auto",
) -> jax.Array:
    """Returns the most that a convolution can stretch an input, in ℓ2.

    The convolution is `nn.DenseConv`'s: windows centred at 0, stride, 2 · stride and so on.

    Args:
        kernel: Laid out as in Flax, `(*taps, in, out)`. For a `GaussConv`, its `dense_kernel()`.
        input_size: The input's length along each spatial axis.
        mode: Border rule.
        strides: One value, or one for each axis.
        method: Named for what it guarantees.
            `exact`: by frequency for `wrap` with strides that divide the size; otherwise from the
            whole matrix, of up to 2²⁶ entries.
            `estimate`: Lanczos iteration. Never too high, and typically within 1e-4.
            `bound`: an upper bound, by frequency on the extended grid. Tight for `wrap` and, on
            large maps, for `constant`.
            `quick-bound`: an upper bound from the kernel's unfoldings, at a cost free of the size.
            `auto`: `exact` where that is cheap, and otherwise `estimate`. It is no certificate.

    >>> round(float(conv_norm(jnp.ones((3, 3, 1, 1)), (8, 8), mode="wrap")), 4)
    9.0
    """
    kernel = as_floats(kernel)
    check_mode(mode)
    check_choice("method", method, get_args(Method))
    if kernel.ndim < 3:
        raise ValueError(f"The kernel has shape {kernel.shape}; use (*taps, in, out).")
    lengths = per_axis("input_size", input_size, kernel.ndim - 2)
    size = tuple(whole_number("input_size", length, minimum=1) for length in lengths)
    steps = strides_per_axis(strides, len(size))
    return _norm(kernel.astype(working_dtype(kernel.dtype)), size, steps, mode, method)


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def basis_bound(
    filters: jax.Array, weights: jax.Array, size: Sizes, strides: Sizes, mode: Mode
) -> jax.Array:
    """Returns `conv_norm`'s bound for Σ_m filters[m] · weights[m], without building that kernel."""
    stretch, grid = _enclosure(size, filters.shape[1:], strides, mode)
    return stretch * _circular(jnp.moveaxis(filters, 0, -1)[..., None], grid, strides, weights)


def _is_periodic(size: Sizes, strides: Sizes, mode: Mode) -> bool:
    return mode == "wrap" and not np.remainder(size, strides).any()


def _enclosure(size: Sizes, taps: Sizes, strides: Sizes, mode: Mode) -> tuple[float, Sizes]:
    """Returns the norm of extending the input, and a periodic grid that then holds the layer."""
    if _is_periodic(size, strides, mode):
        return 1, size
    grid = tuple(-(-(n + k - 1) // s) * s for n, k, s in zip(size, taps, strides, strict=True))
    return math.prod(map(_extension, size, taps, [mode] * len(size), strict=True)), grid


@functools.partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _norm(kernel: jax.Array, size: Sizes, strides: Sizes, mode: Mode, method: Method) -> jax.Array:
    taps, (channels, features) = kernel.shape[:-2], kernel.shape[-2:]
    stretch, grid = _enclosure(size, taps, strides, mode)
    if method == "quick-bound":
        return stretch * _unfolded(kernel)
    if method == "bound" or (method != "estimate" and _is_periodic(size, strides, mode)):
        return stretch * _circular(kernel, grid, strides)

    def apply(kernel: jax.Array, rows: jax.Array) -> jax.Array:
        with jax.default_matmul_precision("highest"):
            maps = xla_correlate(rows.reshape(-1, *size, channels), kernel, strides, mode)
        return maps.reshape(len(rows), -1)

    inputs = math.prod(size) * channels
    entries = inputs * max(inputs, math.prod(size) * features // math.prod(strides))
    if method == "estimate" or (method == "auto" and entries > _AUTO_EXACT):
        fixed = functools.partial(apply, jax.lax.stop_gradient(kernel))
        return safe_norm(apply(kernel, _leading_vector(fixed, inputs, kernel.dtype)))
    if entries > _MAX_EXACT:
        raise ValueError(
            f"The exact norm needs a matrix of {entries:,} entries, past the limit of "
            f"{_MAX_EXACT:,}; use method estimate or bound."
        )
    return matrix_norm(apply(kernel, jnp.eye(inputs, dtype=kernel.dtype)))


def _circular(kernel: jax.Array, grid: Sizes, strides: Sizes, weights: Any = None) -> jax.Array:
    """A stride turns phases into channels; then each frequency has one matrix (Sedghi et al.)."""
    ndim, coarse = len(grid), np.floor_divide(grid, strides)
    widths = [(0, -k % s) for k, s in zip(kernel.shape, strides, strict=False)]
    kernel = jnp.pad(kernel, [*widths, (0, 0), (0, 0)])
    taps = [k // s for k, s in zip(kernel.shape, strides, strict=False)]
    split = kernel.reshape(*np.ravel([taps, strides], "F"), *kernel.shape[-2:])
    phases = jnp.moveaxis(split, range(0, 2 * ndim, 2), range(ndim))
    phases = phases.reshape(math.prod(taps), -1, kernel.shape[-1])
    # A real kernel's negative frequencies mirror its positive ones, and one tap has no others.
    counts = np.where(np.array(taps) == 1, 1, [*coarse[:-1], coarse[-1] // 2 + 1])
    frequencies = np.indices(counts.tolist()).reshape(ndim, -1).T / coarse
    waves = jnp.asarray(np.exp(2j * np.pi * frequencies @ np.indices(taps).reshape(ndim, -1)))

    def response(arrays: tuple, wave: jax.Array) -> jax.Array:
        matrix, weights = jnp.tensordot(wave, arrays[0], 1, precision="highest"), arrays[1]
        if weights is None:
            return matrix
        mixed = matmul(matrix.reshape(-1, len(weights)), weights.reshape(len(weights), -1))
        return mixed.reshape(-1, weights.shape[-1])

    arrays = phases, weights
    fixed = functools.partial(response, jax.lax.stop_gradient(arrays))
    together = min(max(2**20 // jax.eval_shape(fixed, waves[0]).size, 1), len(waves))
    gains = jax.lax.map(lambda w: largest_singular_values(fixed(w)), waves, batch_size=together)
    return largest_singular_values(response(arrays, waves[gains.argmax()]))


def _extension(size: int, taps: int, mode: Mode) -> float:
    """The norm of extending one axis: the root of the most copies made of a sample."""
    sources = source_indices(np.arange(size + taps - 1) - margins(taps)[0], size, mode)
    return math.sqrt(np.bincount(sources[(sources >= 0) & (sources < size)]).max())


def _unfolded(kernel: jax.Array) -> jax.Array:
    """Singla and Feizi's bound: each spatial axis may join the rows or the columns."""
    ndim, norms = kernel.ndim - 2, []
    for sides in np.ndindex(*[2] * ndim):
        rows, columns = ([a for a in range(ndim) if sides[a] == side] for side in (0, 1))
        ordered = kernel.transpose(*rows, ndim, *columns, ndim + 1)
        norms.append(matrix_norm(jax.lax.collapse(ordered, len(rows) + 1)))
    return math.sqrt(math.prod(kernel.shape[:-2])) * jnp.stack(norms).min()


def _leading_vector(apply: functools.partial, inputs: int, dtype: np.dtype) -> jax.Array:
    """Runs Lanczos iteration on AᵀA from a fixed start, and returns a unit `(1, inputs)` row."""
    start = jax.random.normal(jax.random.key(0), (1, inputs), dtype)
    _, pull = jax.vjp(apply, start)

    def unit(row: jax.Array) -> jax.Array:
        return row / jnp.maximum(jnp.linalg.norm(row), 1e-30)

    def advance(carry: tuple, _: None) -> tuple[tuple, tuple]:
        previous, current, link = carry
        (product,) = pull(apply(current))
        diagonal = matmul(product, current.T)[0, 0]
        rest = product - diagonal * current - link * previous
        link = jnp.linalg.norm(rest)
        return (current, unit(rest), link), (current[0], diagonal, link)

    first = (jnp.zeros_like(start), unit(start), jnp.zeros((), dtype))
    _, (basis, diagonal, links) = jax.lax.scan(advance, first, length=min(_LANCZOS_STEPS, inputs))
    tridiagonal = jnp.diag(diagonal) + jnp.diag(links[:-1], 1) + jnp.diag(links[:-1], -1)
    # Rounding leaves copies of a converged vector, whose parts can cancel. The start's share of
    # each copy gives them one sign.
    values, vectors = jnp.linalg.eigh(tridiagonal)
    shares = jnp.where(values >= values[-1] * (1 - 1e-5), vectors[0], 0)
    return unit(matmul(matmul(vectors, shares)[None], basis))
