"""Images and labels as NumPy arrays, in the layouts that people save."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gaussjax.data.dataset import Dataset

_PAIRS = (
    ("images", "labels"),
    ("x", "y"),
    ("data", "labels"),
    ("data", "target"),
    ("arr_0", "arr_1"),
)
_SPLITS = {"train": ("train",), "test": ("test", "val", "valid", "validation")}
_CHANNELS = (1, 3, 4)


def from_arrays(
    images: ArrayLike, labels: ArrayLike | None = None, *, name: str = "arrays"
) -> Dataset:
    """Builds a set from arrays, or says what is unclear about them.

    Args:
        images: Channels last, first or absent. Floats in 0 to 1 or 0 to 255, or 8- or 16-bit.
        labels: Classes from 0, their names, or one-hot rows.
        name: What to call the set.

    >>> from_arrays(np.full((2, 3, 8, 8), 255.0), ["dog", "cat"]).images.shape
    (2, 8, 8, 3)
    """
    return _dataset(name, [(np.asarray(images), None if labels is None else np.asarray(labels))])


def load(path: Path, split: str) -> Dataset:
    """Reads an `.npz` file: `x_train` and `y_train`, `train_images` and so on, or one pair."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = {key.lower(): file[key] for key in file}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is cut short, or holds more than plain arrays; save it again with np.savez."
        ) from error
    pairs = {name: _pair(arrays, words) for name, words in _SPLITS.items()}
    if not any(pairs.values()) and (whole := _pair(arrays, ())):
        return _dataset(path.name, [whole])
    if not (chosen := pairs.pop(split)):
        raise ValueError(f"{path} holds {sorted(arrays)}; save x_{split} and y_{split} in it.")
    return _dataset(f"{path.name}/{split}", [chosen, *filter(None, pairs.values())])


def _pair(arrays: dict[str, np.ndarray], words: Sequence[str]) -> tuple | None:
    forms = [form for word in words for form in (f"{{}}_{word}", f"{word}_{{}}")] or ["{}"]
    keys = [(form.format(x), form.format(y)) for form in forms for x, y in _PAIRS]
    found = [(arrays[x], arrays.get(y)) for x, y in keys if x in arrays]
    return min(found, key=lambda pair: pair[1] is None, default=None)


def _dataset(name: str, splits: list[tuple]) -> Dataset:
    """Reads the first split. The others only make sure that all get one numbering."""
    images = _channels_last(name, splits[0][0])
    images = np.divide(images, _white(name, images), dtype=np.float32, order="C")
    if splits[0][1] is None:
        return Dataset(name, images, None, 0, notes=("Save its classes as y, or labels.",))
    given = [_classes(name, pair[1]) for pair in splits if pair[1] is not None]
    distinct = np.unique(np.concatenate(given))
    if distinct.dtype.kind == "U":
        labels = np.searchsorted(distinct, given[0]).astype(np.int32)
        return Dataset(name, images, labels, len(distinct), tuple(distinct.tolist()))
    count = int(distinct[-1]) + 1
    if distinct[0] < 0 or count > max(10 * len(distinct), 1000):
        raise ValueError(f"{name} has labels from {distinct[0]} to {count - 1}; count from 0.")
    empty = np.setdiff1d(np.arange(count), given[0])
    notes = (f"{len(empty)} class(es) have no images, such as {empty[0]}.",) if len(empty) else ()
    return Dataset(name, images, given[0].astype(np.int32), count, notes=notes)


def _channels_last(name: str, images: np.ndarray) -> np.ndarray:
    if images.ndim not in (3, 4) or not images.size or images.dtype.kind not in "buif":
        raise ValueError(
            f"{name} has {images.dtype} images of shape {images.shape}; "
            "use numbers, reshaped to (count, height, width, channels)."
        )
    if images.ndim == 3:
        return images[..., None]
    return np.moveaxis(images, 1, -1) if is_channels_first(images.shape) else images


def is_channels_first(shape: Sequence[int]) -> bool:
    """Tells whether a batch of images is plainly `(count, channels, height, width)`."""
    return len(shape) == 4 and shape[1] in _CHANNELS and shape[3] > max(_CHANNELS)


def _white(name: str, images: np.ndarray) -> int:
    kind, low, high = images.dtype, images.min(), images.max()
    # Resizing leaves floats a little past their range.
    if kind != np.uint8 and -0.25 <= low <= high <= 1.25:
        return 1
    if kind == np.uint8 or (low >= -0.01 * high and 16 <= high <= 300):
        return 255
    if kind == np.uint16 and high > 255:
        return 65535
    raise ValueError(f"{name} has pixels from {low:.4g} to {high:.4g}; use 0 to 1, or 0 to 255.")


def _classes(name: str, labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.dtype.kind in "SU":
        return np.strings.strip(labels.astype(str))
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        return labels.argmax(1)
    if labels.ndim != 1 or not np.isfinite(labels).all() or (labels % 1).any():
        raise ValueError(
            f"{name} has {labels.dtype} labels of shape {labels.shape}; give each image one "
            "whole number or name."
        )
    return labels.astype(np.int64)
