"""The order of the batches, and reading them ahead of the device."""

from collections.abc import Iterable

import numpy as np

from gaussjax.data import Dataset

_READERS = 4


def epoch_batches(rows: np.ndarray, size: int, seed: int, epoch: int) -> np.ndarray:
    """Shuffles the rows into whole batches, `(steps, size)`."""
    order = np.random.default_rng([seed, epoch]).permutation(rows)
    return order[: len(order) // size * size].reshape(-1, size)


def read_batches(data: Dataset, order: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Yields the images and labels of each row of `order`. Only a few are in memory at a time."""
    labels = data.required_labels()

    def read(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return data.images[rows], labels[rows]

    if isinstance(data.images, np.ndarray):
        return map(read, order)
    import grain

    options = grain.ReadOptions(num_threads=_READERS, prefetch_buffer_size=_READERS)
    return grain.MapDataset.source(order).map(read).to_iter_dataset(options)
