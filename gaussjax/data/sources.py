"""From a name or a path to a data set."""

import os
from pathlib import Path

from gaussjax.data import cifar, mnist, synthetic, tfds
from gaussjax.data.dataset import Dataset
from gaussjax.ops.arguments import check_choice, whole_number

NAMES = ("cifar10", "cifar10-zp", "mnist", "synthetic")


def load(source: str | os.PathLike, split: str = "test", *, limit: int | None = None) -> Dataset:
    """Loads a labelled image set into memory.

    Args:
        source: One of
            `cifar10`, `cifar10-zp` or `mnist`, downloaded once and checked;
            any of those followed by `:PATH`, to read a local copy;
            a path alone, to CIFAR-10's binary batches or archive, or to MNIST's IDX files;
            `synthetic`, which is generated;
            `tfds:NAME`, through TensorFlow Datasets.
        split: `train` or `test`; for TFDS, any split of the set.
        limit: Keeps only this many images, from the start.

    >>> load("synthetic", limit=5).images.shape
    (5, 24, 24, 3)
    """
    if limit is not None:
        whole_number("limit", limit, minimum=1)
    name, path = parse(source)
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
    return name if path is None else f"{name}:{path.resolve()}"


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
    raise ValueError(
        f"{path} holds neither CIFAR-10's binary batches nor MNIST's IDX files; "
        "pass the folder that does."
    )


def _existing(text: str | os.PathLike) -> Path:
    path = Path(text).expanduser()
    if not path.exists():
        raise ValueError(
            f"{os.fspath(text)!r} does not exist; use a path, {', '.join(NAMES)} or tfds:NAME."
        )
    return path
