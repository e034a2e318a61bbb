"""CIFAR-10 (Krizhevsky, Nair and Hinton), from the official binary batches."""

import dataclasses
import tarfile
from pathlib import Path, PurePosixPath

import jax
import numpy as np

from gaussjax.data.dataset import Dataset
from gaussjax.data.files import fetch, list_files

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CHECKSUM = "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
FOLDER = "cifar-10-batches-bin"
BATCHES = {"train": [f"data_batch_{i}.bin" for i in range(1, 6)], "test": ["test_batch.bin"]}
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_RECORD = 1 + 3 * 32 * 32


def holds_batches(folder: Path) -> bool:
    """Tells whether a folder has any of the binary batches."""
    return not list_files(folder).keys().isdisjoint(BATCHES["train"] + BATCHES["test"])


def load(path: Path | None, split: str) -> Dataset:
    """Reads a folder of batches or the official archive; without a path, downloads the archive."""
    path = fetch(URL, CHECKSUM) if path is None else path
    names = BATCHES[split]
    if path.is_file():
        contents = _read_archive(path, names)
    else:
        files = list_files(path / FOLDER if (path / FOLDER).is_dir() else path)
        contents = {name: files[name].read_bytes() for name in names if name in files}
    if missing := [name for name in names if name not in contents]:
        raise ValueError(f"{path} lacks {', '.join(missing)}; use CIFAR-10's binary version.")
    records = np.concatenate([_records(contents[name], path / name) for name in names])
    pixels = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Dataset.from_bytes("CIFAR-10", pixels, records[:, 0], CLASSES)


def zero_padded(data: Dataset) -> Dataset:
    """Makes the paper's ZP variant: two pixels smaller, inside a black frame one pixel wide.

    The resizing is bilinear, with antialiasing. No one-pixel shift of the result loses content.
    """
    count, height, width, channels = data.images.shape
    images = np.zeros_like(data.images)
    for start in range(0, count, 1000):
        chunk = data.images[start : start + 1000]
        small = jax.image.resize(chunk, (len(chunk), height - 2, width - 2, channels), "bilinear")
        images[start : start + 1000, 1:-1, 1:-1] = np.clip(small, 0, 1)
    return dataclasses.replace(data, name=f"{data.name}-ZP", images=images)


def _read_archive(path: Path, names: list[str]) -> dict[str, bytes]:
    contents = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in names and (file := archive.extractfile(member)):
                    contents[name] = file.read()
    except (tarfile.TarError, EOFError) as error:
        raise ValueError(
            f"{path} is not a whole tar archive; pass CIFAR-10's archive, or a data set's folder."
        ) from error
    return contents


def _records(content: bytes, path: Path) -> np.ndarray:
    if not content or len(content) % _RECORD:
        raise ValueError(
            f"{path} has {len(content)} bytes, which is not a whole number of {_RECORD}-byte "
            "images; it is cut short, so copy it again."
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, _RECORD)
    if records[:, 0].max() > 9:
        raise ValueError(f"{path} has the label {records[:, 0].max()}; it is not a CIFAR-10 batch.")
    return records
