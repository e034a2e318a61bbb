"""Passing any number of images through a program of one fixed size."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from gaussjax.audit.compiling import Pass, Predict, compile_pass
from gaussjax.ops.arguments import whole_number


def batch_spec(images: Any, batch_size: int | None, views: int = 1) -> jax.ShapeDtypeStruct:
    """Returns the shape and type of each batch. By default its size follows the image size."""
    if batch_size is None:
        pixels = (2**17 if jax.default_backend() == "cpu" else 2**20 * jax.device_count()) // views
        # With a power of two, all small sets of about one size share a compilation.
        enough = 1 << (len(images) - 1).bit_length()
        fitting = max(pixels // math.prod(images.shape[1:-1]), 8 // views)
        batch_size = max(min(fitting, enough), 2)  # one image alone cannot show batch statistics
        batch_size += -batch_size % jax.device_count()
    batch_size = whole_number("batch_size", batch_size, minimum=1)
    dtype = jax.dtypes.canonicalize_dtype(images.dtype)
    return jax.ShapeDtypeStruct((batch_size, *images.shape[1:]), dtype)


def evenly_spaced(total: int, count: int) -> np.ndarray:
    """Returns up to `count` distinct rows, from the first to the last."""
    return np.unique(np.linspace(0, total - 1, count).astype(int))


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


def over_batches(
    run: Pass,
    predict: Predict,
    images: Any,
    spec: jax.ShapeDtypeStruct,
    progress: Callable[[range], Iterable[int]] = iter,
) -> np.ndarray:
    """Returns `run(predict, batch)` for all the images: one row for each."""
    program, size, result = compile_pass(run, predict, spec), spec.shape[0], None
    starts = progress(range(0, len(images), size))
    for start, rows in passes(lambda i: program(padded(images, i, size, spec.dtype)), starts):
        result = np.empty((len(images), *rows.shape[1:]), rows.dtype) if result is None else result
        result[start : start + size] = rows[: len(images) - start]
    return np.asarray(result)


def logits_of(predict: Predict, images: Any, *, batch_size: int | None = None) -> np.ndarray:
    """Returns the logits of any number of images or sequences, computed a batch at a time."""
    return over_batches(_logits, predict, images, batch_spec(images, batch_size))


def _logits(predict: Predict, batch: jax.Array) -> jax.Array:
    return only_logits(predict(batch))


def only_logits(output: Any) -> jax.Array:
    """Drops the features that a `predict` may return beside its logits."""
    return output[0] if isinstance(output, tuple | list) else output
