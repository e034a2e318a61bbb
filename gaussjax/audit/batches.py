"""Passing any number of images through a program of one fixed size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from gaussjax.ops.arguments import whole_number


def batch_spec(images: Any, batch_size: int | None, views: int = 1) -> jax.ShapeDtypeStruct:
    """Returns the shape and type of each batch. By default its size follows the image size."""
    if batch_size is None:
        pixels = (2**17 if jax.default_backend() == "cpu" else 2**20) // views
        # With a power of two, all small sets of about one size share a compilation.
        enough = 1 << (len(images) - 1).bit_length()
        fitting = max(pixels // (images.shape[1] * images.shape[2]), 8 // views)
        batch_size = max(min(fitting, enough), 2)  # one image alone cannot show batch statistics
    batch_size = whole_number("batch_size", batch_size, minimum=1)
    dtype = jax.dtypes.canonicalize_dtype(images.dtype)
    return jax.ShapeDtypeStruct((batch_size, *images.shape[1:]), dtype)


def padded(values: Any, start: int, size: int, dtype: Any = None) -> np.ndarray:
    """Returns `size` rows from `start` on, repeating the last one if they run out."""
    rows = np.asarray(values[start : start + size], dtype)
    return np.pad(rows, [(0, size - len(rows)), *[(0, 0)] * (rows.ndim - 1)], "edge")


def passes(run: Callable[[int], Any], starts: Iterable[int]) -> Iterator[tuple[int, Any]]:
    """Yields each start with `run(start)` on the host, once the next pass is under way."""
    pending: list[tuple[int, Any]] = []
    for start in starts:
        pending.append((start, run(start)))
        if len(pending) > 1:
            yield pending[0][0], jax.device_get(pending.pop(0)[1])
    for start, result in pending:
        yield start, jax.device_get(result)
