"""From a name or a path to a data set."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from gaussjax.data import arrays, cifar, fasta, folder, mnist, synthetic, tfds
from gaussjax.data.dataset import Dataset
from gaussjax.data.image_files import Preprocessing
from gaussjax.ops.arguments import check_choice, whole_number

NAMES = ("cifar10", "cifar10-zp", "mnist", "synthetic")


def load(
    source: str | os.PathLike,
    split: str = "test",
    *,
    limit: int | None = None,
    preprocessing: Preprocessing | None = None,
    labels: str | os.PathLike | Literal[False] | None = None,
    classes: Sequence[str] | None = None,
) -> Dataset:
    """Loads a data set: a folder of images or a large TFDS set lazily, and any other into memory.

    Args:
        source: One of
            `cifar10`, `cifar10-zp` or `mnist`, downloaded once and checked;
            any of those followed by `:PATH`, to read a local copy;
            a path to CIFAR-10 or CIFAR-100, binary or Python, unpacked or not;
            a path to an `.npz` file, or to a folder of images, IDX files or FASTA files;
            `synthetic`, which is generated;
            `tfds:NAME`, through TensorFlow Datasets.
        split: `train` or `test`; for TFDS, any split of the set. A folder of images is read
            whole, unless its subfolders are splits; `val` then stands in for a missing `test`.
        limit: Keeps only this many images: the first, or evenly spaced ones of a folder or `.npz`.
        preprocessing: How to bring the images of a folder, or TFDS's if they differ, to one size,
            such as a model's `spec.preprocessing`.
        labels: A CSV file with the class of each of a folder's images. By default its
            `labels.csv`, or else the names of its subfolders. With `False` none are read.
        classes: The names of a model's classes, for a folder's labels to line up with; `()` if
            they have only numbers. By default the folder's own, in alphabetical order.

    >>> load("synthetic", limit=5).images.shape
    (5, 24, 24, 3)
    """
    if limit is not None:
        whole_number("limit", limit, minimum=1)
    name, path = parse(source)
    if name == "folder" and path is not None:
        table = labels if labels is None or labels is False else Path(labels).expanduser()
        return folder.load(path, split, limit, preprocessing or Preprocessing(), table, classes)
    if labels:
        raise ValueError(f"{source} has labels of its own; a label file needs a folder of images.")
    if name.startswith("tfds:"):
        return tfds.load(name.removeprefix("tfds:"), split, limit, preprocessing or Preprocessing())
    check_choice("split", split, ("train", "test"))
    if name == "synthetic":
        data = synthetic.load(split, limit)
    elif name.startswith("cifar"):
        data = cifar.load(path, split, None if name == "cifar" else 10)
    else:
        readers: dict = {"mnist": mnist, "npz": arrays, "fasta": fasta}
        data = readers[name].load(path, split)
    if limit is not None and limit < len(data):  # a user's arrays may be sorted by class
        data = data.take(np.arange(limit) * len(data) // limit if name == "npz" else slice(limit))
    return cifar.zero_padded(data) if name == "cifar10-zp" else data


def has_splits(source: str | os.PathLike, loaded: Dataset) -> bool:
    """Tells whether what was loaded is one split. A folder or file that has none is read whole."""
    name, path = parse(source)
    return path is None or name not in ("folder", "npz") or "/" in loaded.name


def absolute(source: str | os.PathLike) -> str:
    """Returns the source in a form that means the same from any working directory."""
    name, path = parse(source)
    if path is None:
        return name
    return f"{name}:{path.resolve()}" if name in NAMES else str(path.resolve())


def parse(source: str | os.PathLike) -> tuple[str, Path | None]:
    """Splits a source into the kind of data and, if it is local, its path."""
    if isinstance(source, str):
        name, _, rest = source.partition(":")
        name = name.lower().replace("cifar-10", "cifar10")
        if name == "tfds":
            return f"tfds:{rest}", None
        if name in NAMES:
            return name, _existing(rest) if rest else None
    path = _existing(source)
    if path.is_file():
        if fasta.is_fasta(path):
            raise ValueError(f"{path} is one FASTA file; pass a folder with one for each class.")
        return "npz" if path.suffix.lower() == ".npz" else "cifar", path
    if cifar.holds_batches(path):
        return "cifar", path
    if mnist.holds_idx(path):
        return "mnist", path
    if folder.holds_images(path):
        return "folder", path
    if fasta.files_in(path):
        return "fasta", path
    raise ValueError(
        f"{path} holds neither images, CIFAR's batches, MNIST's IDX files nor FASTA files; "
        "pass the folder that does."
    )


def _existing(text: str | os.PathLike) -> Path:
    path = Path(text).expanduser()
    if not path.exists():
        raise ValueError(
            f"{os.fspath(text)!r} does not exist; use a path, {', '.join(NAMES)} or tfds:NAME."
        )
    return path
