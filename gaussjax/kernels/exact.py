"""The exact multilayer kernel between two sets of images."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.kernels import pairs
from gaussjax.kernels.operators import Grid
from gaussjax.ops.arguments import as_floats, working_dtype
from gaussjax.ops.norms import safe_sqrt
from gaussjax.ops.taps import is_traced

MAX_IMAGES = 46_000  # on each side, so that a pair's number fits in 32 bits
_TABLES = 4  # of (height · width)² values, that one pair needs at a time
_PASSES_IN_A_BLOCK = 256


def gram(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    patches: Sequence[int] = (3, 3),
    strides: Sequence[int] = (2, 5),
    bandwidth: float = 0.6,
    kernel: pairs.Kernels = "exponential",
    grid: Grid = "start",
    memory: int = 2**30,
    progress: Callable[[range], Iterable[int]] = iter,
) -> jax.Array:
    """Returns K(x_i, y_j) = ⟨Φ(x_i), Φ(y_j)⟩, where Φ = A M P ⋯ A M P with zero borders.

    A pair costs (height · width)² evaluations of κ, so this is for small images.

    Args:
        x: Images, `(count, height, width, channels)`.
        y: Images of the same size. If it is `x`, or left out, only half the pairs are computed.
        patches: Each layer's patch size.
        strides: Each layer's pooling stride.
        bandwidth: That of an exponential kernel given by name.
        kernel: A `Kappa` or its name: one, or one for each layer.
        grid: As in `pool`.
        memory: The most bytes to work in, apart from the images and the result.
        progress: Wraps the loop over blocks, as `tqdm` or `rich.progress.track` does.

    >>> gram(jnp.ones((3, 6, 6, 1)), jnp.zeros((2, 6, 6, 1))).tolist()
    [[0.0, 0.0], [0.0, 0.0], [0.0, 0.0]]
    """
    layers = pairs.describe(patches, strides, kernel, bandwidth, grid)
    same = y is None or y is x
    x = _checked(x)
    y = x if y is None or same else _checked(y)
    if x.shape[1:] != y.shape[1:]:
        raise ValueError(f"The images have shapes {x.shape} and {y.shape}; use one size.")
    together, threads = _plan(x, y, memory)
    first = _with_norms(x, layers, together)
    second = first if same else _with_norms(y, layers, together)

    # Pairs are numbered row by row, from the diagonal on if the matrix is symmetric.
    skipped = np.arange(len(x)) * same
    ends = np.cumsum(len(y) - skipped)
    size = together * min(-(-int(ends[-1]) // together // threads), _PASSES_IN_A_BLOCK)

    def block(start: int) -> jax.Array:
        numbers = np.arange(start, start + size).clip(max=ends[-1] - 1)
        rows = np.searchsorted(ends, numbers, "right")
        columns = numbers - ends[rows] + len(y)
        return jax.block_until_ready(_block(first, second, rows, columns, layers, together))

    starts = range(0, ends[-1], size)
    with ThreadPoolExecutor(threads) as pool:
        results = (pool.map if threads > 1 else map)(block, starts)
        try:
            blocks = [next(results) for _ in progress(starts)]
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every block
    return _assembled(_joined(blocks), ends - len(y), len(y), same)


def distances(x: ArrayLike, y: ArrayLike, **options: Any) -> jax.Array:
    """Returns ‖Φ(x) − Φ(y_j)‖ / ‖Φ(x)‖ from one image to each of several. See `gram` for options.

    It subtracts kernel values, so in float32 a distance under about 1e-3 is rounding. From a
    blank image, any other is infinitely far.
    """
    both = jnp.concatenate([as_floats(x)[None], as_floats(y)])
    own = jnp.concatenate([gram(image[None], **options)[0] for image in both])
    gaps = own[0] + own[1:] - 2 * gram(both[:1], both[1:], **options)[0]
    return safe_sqrt(gaps / jnp.where(gaps > 0, own[0], 1))


def _checked(images: ArrayLike) -> jax.Array:
    images = as_floats(images)
    if images.ndim != 4 or 0 in images.shape or len(images) > MAX_IMAGES:
        raise ValueError(
            f"The images have shape {images.shape}; use (count, height, width, channels), with 1 "
            f"to {MAX_IMAGES:,} images."
        )
    return images.astype(working_dtype(images.dtype))


def _plan(x: jax.Array, y: jax.Array, memory: int) -> tuple[int, int]:
    """Returns how many pairs to compute at once, and in how many threads."""
    needed = _TABLES * x.dtype.itemsize * (x.shape[1] * x.shape[2]) ** 2
    if needed > memory:
        raise ValueError(
            f"One pair of {x.shape[1]}×{x.shape[2]} images needs {needed:,} bytes, and memory is "
            f"{memory:,}; raise it, or use smaller images or a CKN."
        )
    if jax.default_backend() != "cpu":
        return min(memory // needed, 256), 1
    # A CPU is fastest when the tables stay in a core's cache, so each core gets its own pairs.
    together = int(np.clip(min(memory, 2**22) // needed, 1, 256))
    # A trace, and a context that enables float64, belong to one thread.
    if is_traced(x[:1]) or is_traced(y) or x.dtype != np.float32:
        return together, 1
    return together, min(os.cpu_count() or 1, memory // (together * needed))


def _each(function: Callable, values: Any, together: int) -> Any:
    together = min(together, len(jax.tree.leaves(values)[0]))
    return jax.lax.map(function, values, batch_size=together if together > 1 else None)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _with_norms(images: jax.Array, layers: tuple, together: int) -> tuple:
    return images, _each(lambda image: pairs.patch_norms(image, layers), images, together)


@functools.partial(jax.jit, static_argnums=(4, 5))
def _block(x: tuple, y: tuple, rows: Any, columns: Any, layers: tuple, together: int) -> jax.Array:
    def one(pair: tuple) -> jax.Array:
        first, second = (
            jax.tree.map(lambda a, i=i: a[i], side) for side, i in zip((x, y), pair, strict=True)
        )
        return pairs.kernel(first, second, layers)

    return _each(one, (rows, columns), together)


def _joined(blocks: list[jax.Array]) -> jax.Array:
    """Joins in stages: a program with thousands of arguments takes minutes to compile."""
    while len(blocks) > 1:
        blocks = [jnp.concatenate(blocks[i : i + 32]) for i in range(0, len(blocks), 32)]
    return blocks[0]


@functools.partial(jax.jit, static_argnums=(2, 3))
def _assembled(values: jax.Array, offsets: jax.Array, width: int, same: bool) -> jax.Array:
    rows, columns = jnp.indices((len(offsets), width))
    if same:
        rows, columns = jnp.minimum(rows, columns), jnp.maximum(rows, columns)
    return values[offsets[rows] + columns]
