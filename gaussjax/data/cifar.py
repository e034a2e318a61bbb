"""CIFAR-10 and CIFAR-100 (Krizhevsky, Nair and Hinton), in their binary or Python versions."""

import dataclasses
import tarfile
import zlib
from pathlib import Path, PurePosixPath

import jax
import numpy as np

from gaussjax.data.dataset import Dataset
from gaussjax.data.files import fetch, list_files
from gaussjax.data.pickles import read_dictionary

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CHECKSUM = "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
# The Python versions' files have these names, and the binary ones end in .bin too.
_FILES = {
    10: {"train": [f"data_batch_{i}" for i in range(1, 6)], "test": ["test_batch"]},
    100: {"train": ["train"], "test": ["test"]},
}
_NAME_FILES = ("meta", "fine_label_names.txt")
_KNOWN = {name for splits in _FILES.values() for names in splits.values() for name in names}
_PIXELS = 3 * 32 * 32


def holds_batches(folder: Path) -> bool:
    """Tells whether a folder, or a CIFAR folder within it, has any of the batches."""
    return any(name.removesuffix(".bin") in _KNOWN for name in _files_below(folder))


def load(path: Path | None, split: str, classes: int | None = None) -> Dataset:
    """Reads a folder of batches or an archive; without a path, downloads CIFAR-10's."""
    path = fetch(URL, CHECKSUM) if path is None else path
    wanted = {*_FILES[10][split], *_FILES[100][split], *_NAME_FILES}
    if path.is_file():
        contents = _read_archive(path, wanted)
    else:
        files = _files_below(path).items()
        contents = {n: file.read_bytes() for n, file in files if n.removesuffix(".bin") in wanted}
    present = {name.removesuffix(".bin") for name in contents}
    found = [count for count in _FILES if present & set(_FILES[count][split])]
    if not classes and len(found) > 1:
        raise ValueError(f"{path} holds both CIFAR-10 and CIFAR-100; pass the folder of one.")
    classes = classes or (found or [10])[0]
    if missing := [name for name in _FILES[classes][split] if name not in present]:
        raise ValueError(f"{path} lacks {', '.join(missing)}; use the whole of CIFAR-{classes}.")
    names = [n if n in contents else f"{n}.bin" for n in _FILES[classes][split]]
    batches = [_batch(contents[name], path / name, classes) for name in names]
    pixels, labels = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    pixels = pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    class_names = CLASSES if classes == 10 else _fine_names(contents, path)
    return Dataset.from_bytes(f"CIFAR-{classes}", pixels, labels, class_names)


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


def _files_below(folder: Path) -> dict[str, Path]:
    """Looks where torchvision and Keras unpack, too."""
    below = ("cifar*", "cifar*/cifar*")
    folders = [path for pattern in below for path in sorted(folder.glob(pattern)) if path.is_dir()]
    return {name: path for here in (*folders, folder) for name, path in list_files(here).items()}


def _read_archive(path: Path, wanted: set[str]) -> dict[str, bytes]:
    contents = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name.removesuffix(".bin") in wanted and (file := archive.extractfile(member)):
                    contents[name] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(
            f"{path} is not a whole tar archive; pass CIFAR's, an .npz file, or a folder."
        ) from error
    return contents


def _batch(content: bytes, path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
    if path.suffix == ".bin":
        record = _PIXELS + (1 if classes == 10 else 2)  # CIFAR-100 has a coarse label first
        if not content or len(content) % record:
            raise ValueError(
                f"{path} has {len(content)} bytes, which is not a whole number of {record}-byte "
                "images; it is cut short, so copy it again."
            )
        records = np.frombuffer(content, np.uint8).reshape(-1, record)
        pixels, labels = records[:, -_PIXELS:], records[:, -_PIXELS - 1]
    else:
        found = read_dictionary(content, path)
        pixels = np.asarray(found.get("data"))
        labels = np.asarray(found.get("labels" if classes == 10 else "fine_labels"))
        if labels.dtype.kind not in "iu" or pixels.size != labels.size * _PIXELS:
            raise ValueError(f"{path} has no label for each image; it is not a CIFAR batch.")
    if labels.max() >= classes:
        raise ValueError(f"{path} has the label {labels.max()}; it is not a CIFAR-{classes} batch.")
    return pixels, labels


def _fine_names(contents: dict[str, bytes], path: Path) -> list[str]:
    if "meta" in contents:
        names = read_dictionary(contents["meta"], path / "meta").get("fine_label_names", [])
    else:
        names = contents.get("fine_label_names.txt", b"").decode().split()
    return names if len(names) == 100 else list(map(str, range(100)))
