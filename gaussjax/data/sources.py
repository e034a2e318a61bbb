"""From a name or a path to a data set."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from gaussjax.data import cifar, folder, mnist, synthetic, tfds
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
    """Loads an image set: a folder of images lazily, and any other into memory.

    Args:
        source: One of
            `cifar10`, `cifar10-zp` or `mnist`, downloaded once and checked;
            any of those followed by `:PATH`, to read a local copy;
            a path alone, to CIFAR-10's binary batches or archive, or to MNIST's IDX files;
            a path to a folder of images;
            `synthetic`, which is generated;
            `tfds:NAME`, through TensorFlow Datasets.
        split: `train` or `test`; for TFDS, any split of the set. A folder of images is read
            whole, unless its subfolders are splits; `val` then stands in for a missing `test`.
        limit: Keeps only this many images: the first, or for a folder evenly spaced ones.
        preprocessing: How to bring a folder's images to one size, such as a model's
            `spec.preprocessing`.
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
        return tfds.load(name.removeprefix("tfds:"), split, limit)
    check_choice("split", split, ("train", "test"))
    if name == "synthetic":
        data = synthetic.load(split, limit)
    else:
        data = (mnist if name == "mnist" else cifar).load(path, split)
    data = data.take(slice(limit))
    return cifar.zero_padded(data) if name == "cifar10-zp" else data


def absolute(source: str | os.PathLike) -> str:
    """Returns the source in a form that means the same from any working directory."""
    name, path = parse(source)
    if path is None:
        return name
    return str(path.resolve()) if name == "folder" else f"{name}:{path.resolve()}"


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
    if path.is_file() or (path / cifar.FOLDER).is_dir() or cifar.holds_batches(path):
        return "cifar10", path
    if mnist.holds_idx(path):
        return "mnist", path
    if folder.holds_images(path):
        return "folder", path
    raise ValueError(
        f"{path} holds neither images, CIFAR-10's binary batches nor MNIST's IDX files; "
        "pass the folder that does."
    )


def _existing(text: str | os.PathLike) -> Path:
    path = Path(text).expanduser()
    if not path.exists():
        raise ValueError(
            f"{os.fspath(text)!r} does not exist; use a path, {', '.join(NAMES)} or tfds:NAME."
        )
    return path
