"""The 2-D layer with wrapping borders, mixing channels frequency by frequency.

A real map needs only half its spectrum, and a complex product only three real ones, so a pair of
channels costs 1.5 multiplications a pixel at any sigma. Each real product gets a "plane" of its
own: the layer is a real transform to planes, one matrix product in each, and a transform back.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.basis import Basis, multi_indices, outer_products
from gaussjax.ops.plans.job import Job, combine
from gaussjax.ops.taps import Taps

_matmul = functools.partial(jnp.matmul, precision=lax.Precision.HIGHEST)


class _Transform(NamedTuple):
    """The transforms, one axis at a time, and what each plane is multiplied by."""

    rows: np.ndarray  # (2 · pairs, height): the vertical transform, as pairs of real rows
    analysis: np.ndarray  # (pairs, planes, 2 · width): from a pair of rows to its planes
    synthesis: np.ndarray  # (pairs, 2 · width, planes): and back
    frequencies: np.ndarray  # (2, pairs · planes): each plane's vertical and horizontal frequency
    phases: np.ndarray  # (pairs · planes,): its gain is Re(phase · the filter's response there)


def _wave(frequency: int | np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    return np.exp(-2j * np.pi * np.multiply.outer(frequency, positions) / size)


def _planes(row: tuple[complex, complex], k: int, width: int, cutoff: int, real: bool) -> list:
    """Lists (analysis, synthesis, k, l, phase) for the planes of one row of the spectrum."""
    planes: list[tuple] = []
    for column in range(width // 2 + 1 if real else width):
        if min(column, width - column) > cutoff:
            continue
        wave = np.kron(row, _wave(column, np.arange(width), width))
        re, im = wave.real, wave.imag
        if real and 2 * column % width == 0:
            planes.append((re, re, k, column, 1))
        else:  # Gauss's three products; doubled, to stand for the conjugate frequency too
            parts = [(re + im, re + im, 2), (im, re, -2 + 2j), (re, im, -2 - 2j)]
            planes += [(into, back, k, column, phase) for into, back, phase in parts]
    return planes


@functools.lru_cache(maxsize=32)
def _transform(height: int, width: int, cutoffs: tuple[int, ...]) -> _Transform:
    positions = np.arange(height)
    # The constant and the alternating row are real, so they share the first pair.
    rows = [np.ones(height), (-1.0) ** positions]
    pairs = [_planes((1, 0), 0, width, cutoffs[1], real=True)]
    if height % 2 == 0 and cutoffs[0] >= height // 2:
        pairs[0] += _planes((0, 1), height // 2, width, cutoffs[1], real=True)
    for k in range(1, min(cutoffs[0], (height - 1) // 2) + 1):
        rows += [_wave(k, positions, height).real, _wave(k, positions, height).imag]
        pairs.append(_planes((1, 1j), k, width, cutoffs[1], real=False))
    count = max(map(len, pairs))
    unused = (np.zeros(2 * width), np.zeros(2 * width), 0, 0, 0)
    planes = [plane for pair in pairs for plane in pair + [unused] * (count - len(pair))]
    into, back, vertical, horizontal, phases = map(np.array, zip(*planes, strict=True))
    return _Transform(
        rows=np.array(rows),
        analysis=into.reshape(len(pairs), count, -1),
        synthesis=back.reshape(len(pairs), count, -1).swapaxes(1, 2),
        frequencies=np.stack([vertical, horizontal]),
        phases=phases / (height * width),
    )


def _responses(taps: Taps, size: int, frequencies: np.ndarray) -> jax.Array:
    """Returns the `(order + 1, frequencies)` responses of centred taps on a circle."""
    offsets = np.arange(taps.shape[1]) - taps.shape[1] // 2
    return _matmul(taps, _wave(np.arange(size), offsets, size).T)[:, frequencies]


def spectral(x: jax.Array, weights: jax.Array, basis: Basis, job: Job) -> jax.Array:
    """Transforms the input, mixes channels plane by plane, and transforms back."""
    batch, height, width, channels = x.shape
    features, dtype = weights.shape[-1], working_dtype(x.dtype)
    transform = _transform(height, width, job.cutoffs or (height, width))
    rows, analysis, synthesis = (matrix.astype(dtype) for matrix in transform[:3])
    pairs, count, _ = analysis.shape

    axes = basis.taps, (height, width), transform.frequencies
    vertical, horizontal = map(_responses, *axes, strict=True)
    members = multi_indices(basis.order, 2)
    # A copy: JAX remembers the type of an array that it has seen, even if `enable_x64` changes.
    phases = transform.phases.astype(vertical.dtype)
    gains = jnp.stack([(phases * vertical[i] * horizontal[j]).real for i, j in members])

    planes = x.astype(dtype).transpose(1, 2, 0, 3).reshape(height, width * batch * channels)
    planes = _matmul(analysis, _matmul(rows, planes).reshape(pairs, 2 * width, batch * channels))
    planes = planes.reshape(pairs * count, batch, channels)
    mixed = _matmul(planes, combine(gains, weights.astype(dtype)))
    mixed = _matmul(synthesis, mixed.reshape(pairs, count, batch * features))
    mixed = _matmul(rows.T, mixed.reshape(2 * pairs, width * batch * features))
    return mixed.reshape(height, width, batch, features).transpose(2, 0, 1, 3).astype(x.dtype)


def cutoffs(basis: Basis, space: tuple[int, ...], tolerance: float) -> tuple[int, ...] | None:
    """Finds the fewest frequencies that keep each member of the basis within `tolerance`.

    The error is the ℓ1 norm of the change in a member's kernel, over the ℓ1 norm of that kernel.
    Returns `None` if every frequency is needed. Sigma must not be traced.
    """
    wrapped, norms = [], []
    for taps, size in zip(basis.taps, space, strict=True):
        positions = np.arange(taps.shape[1]) % size
        wrapped.append(np.stack([np.bincount(positions, row, size) for row in np.asarray(taps)]))
        norms.append(np.abs(taps).sum(1, keepdims=True))
    allowed = tolerance * outer_products(tuple(norms)).ravel()
    exact, longest = outer_products(tuple(wrapped)), max(space)
    for step in range(longest // 2):
        kept = [step * size // longest for size in space]
        smooth = [
            np.fft.irfft(np.fft.rfft(taps)[:, : cutoff + 1], size)
            for taps, cutoff, size in zip(wrapped, kept, space, strict=True)
        ]
        if (abs(outer_products(tuple(smooth)) - exact).sum((1, 2)) <= allowed).all():
            return tuple(kept)
    return None
