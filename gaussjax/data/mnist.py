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
CHECKSUMS = {  # SHA-256
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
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
    return Dataset.from_bytes("MNIST", pixels[..., None], labels, "0123456789")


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
