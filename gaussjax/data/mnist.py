"""MNIST (LeCun, Cortes and Burges), from IDX files."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from gaussjax.data.dataset import Dataset
from gaussjax.data.files import fetch, list_files

URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}


def _idx_files(folder: Path) -> dict[str, Path]:
    """Finds the files gzipped or not, and with the dot that some unpackers put before `idx`."""
    files = list_files(folder).items()
    return {name.removesuffix(".gz").replace(".idx", "-idx"): path for name, path in files}


def holds_idx(folder: Path) -> bool:
    """Tells whether a folder has any of the IDX files."""
    return not _idx_files(folder).keys().isdisjoint(CHECKSUMS)


def load(folder: Path | None, split: str) -> Dataset:
    """Reads a folder of IDX files; without one, downloads them."""
    prefix = "train" if split == "train" else "t10k"
    names = [name for name in CHECKSUMS if name.startswith(prefix)]
    if folder is None:
        files = {name: fetch(f"{URL}{name}.gz", CHECKSUMS[name]) for name in names}
    else:
        files = _idx_files(folder)
    if missing := [name for name in names if name not in files]:
        raise ValueError(f"{folder} lacks {', '.join(missing)}; add MNIST's IDX files.")
    pixels, labels = read_idx(files[names[0]], ndim=3), read_idx(files[names[1]], ndim=1)
    return Dataset.from_bytes("MNIST", pixels[..., None], labels, 10)


def read_idx(path: Path, *, ndim: int) -> np.ndarray:
    """Reads an IDX array of unsigned bytes."""
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):  # browsers unpack such files and keep the .gz
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short; copy it again.") from error
    header = 4 + 4 * ndim
    if len(content) < header or content[:4] != bytes([0, 0, 8, ndim]):
        raise ValueError(f"{path} is not a {ndim}-D IDX file of bytes; copy it again.")
    shape = struct.unpack_from(f">{ndim}I", content, 4)
    if len(content) - header != math.prod(shape):
        raise ValueError(
            f"{path} promises an array of {shape} but holds {len(content) - header} bytes; "
            "copy it again."
        )
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)
