"""A folder of images, flat or with a subfolder for each class."""

import collections
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from gaussjax.data import label_table
from gaussjax.data.dataset import Dataset
from gaussjax.data.files import list_files
from gaussjax.data.image_files import FORMATS, ImageFiles, Preprocessing
from gaussjax.data.label_table import plain

_SPLITS = ("train", "test", "val")
_ALIASES = {"training": "train", "testing": "test", "valid": "val", "validation": "val"}
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "labels.csv")


def holds_images(folder: Path) -> bool:
    """Tells whether there is an image anywhere below a folder."""
    return any(map(_is_image, _walk(folder)))


def load(
    folder: Path,
    split: str,
    limit: int | None,
    preprocessing: Preprocessing,
    labels: Path | Literal[False] | None,
    classes: Sequence[str] | None,
) -> Dataset:
    """Lists the images and finds their labels. The arguments are as in `gaussjax.data.load`."""
    everything, split = sorted(_walk(folder)), _ALIASES.get(split.lower(), split.lower())
    parts = _split_folders(folder, everything, split)
    root = _chosen(folder, parts, split) if parts else folder
    found = [path for path in everything if path.is_relative_to(root)]
    files = [path.relative_to(root).as_posix() for path in found if _is_image(path)]
    if not files:
        raise ValueError(f"{root} holds no images; use files such as JPEG or PNG.")
    others = [path.name for path in found if not _is_image(path) and path != labels]
    notes = [f"{len(others)} other file(s) were skipped, such as {others[0]}."] if others else []
    used = {file.partition("/")[0] for file in files}
    if empty := [
        p.name
        for p in sorted(root.iterdir())
        if p.is_dir() and _wanted(p.name) and p.name not in used
    ]:
        notes.append(f"{len(empty)} subfolder(s) hold no images, such as {empty[0]}.")
    if classes is None and labels is not False and split != "train" and "train" in parts:
        # A split that lacks a class must not number the others differently.
        with contextlib.suppress(ValueError):  # a table may list only this split
            classes = load(folder, "train", 1, preprocessing, labels, None).class_names

    table = labels or (list_files(folder) | list_files(root)).get("labels.csv")
    targets, names, nested = None, None, ["/" in file for file in files]
    if labels is False:
        pass
    elif table is not None:
        # With this, a row for train/0.png is not taken for test/0.png.
        prefix = (
            f"{name}/" if (name := root.absolute().name).lower() in (*_SPLITS, *_ALIASES) else ""
        )
        # A table above the splits must say which one it means by a name that they share.
        above = not labels and table.parent != root
        rivals = [
            p.relative_to(folder).as_posix()
            for p in everything
            if above and not p.is_relative_to(root)
        ]
        try:
            given = label_table.read(table, [prefix + file for file in files], rivals)
            targets, names = line_up(given, classes)
        except LookupError as error:
            raise ValueError(f"{table} does not fit the model: {error}") from None
    elif all(nested):
        try:
            targets, names = line_up([file.partition("/")[0] for file in files], classes)
        except LookupError as error:
            notes.append(f"The folder names cannot serve as labels: {error}")
    elif any(nested):
        notes.append(f"There are no labels, as {files[nested.index(False)]} is in no subfolder.")

    if targets is not None and classes is None:
        notes += _doubts(targets, names)

    # Evenly spaced, as the first files would all be of one class.
    rows = np.linspace(0, len(files), min(limit or len(files), len(files)), False).astype(int)
    return Dataset(
        (folder.resolve().name / root.relative_to(folder)).as_posix(),
        ImageFiles([root / files[row] for row in rows], preprocessing),
        None if targets is None else targets[rows],
        0 if targets is None else len(names or range(targets.max() + 1)),
        class_names=names,
        files=tuple(files[row] for row in rows),
        notes=tuple(notes),
    )


def line_up(
    given: Sequence[str], classes: Sequence[str] | None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """Returns the index of each given class, and the classes' names if they have any.

    Raises:
        LookupError: If the indices would be a guess.
    """
    distinct = sorted(set(map(plain, given)))
    numbered = all(re.fullmatch(r"\d{1,9}(\.0*)?", name) for name in distinct)
    # ImageNet numbers its classes in the order of their WordNet ids.
    is_imagenet = len(distinct) == 1000 and all(re.fullmatch(r"n\d{8}", n) for n in distinct)
    if numbered and classes is None:  # dates and part numbers are names
        numbered = max(map(float, distinct)) < max(10 * len(distinct), 1000)
    if not classes and not numbered and (classes is None or is_imagenet):
        classes = distinct
    index = {plain(name): number for number, name in enumerate(classes or ())}
    counts = collections.Counter(map(plain, classes or ()))
    if repeated := [name for name in distinct if counts[name] > 1]:
        raise LookupError(f"the model has several classes {repeated[0]!r}; give class numbers.")
    unknown = [name for name in distinct if name not in index]
    if unknown and numbered and not any(name.isdigit() for name in index):
        index = {name: int(float(name)) for name in distinct}
        if classes and max(index.values()) >= len(classes):
            raise LookupError(f"they reach {max(index.values())}; count the classes from 0.")
    elif unknown:
        reason = "is not one of the model's classes" if classes else "is not a class number"
        raise LookupError(
            f"{unknown[0]!r} {reason}; list the model's classes in order (--classes), or give "
            "their numbers in labels.csv."
        )
    return np.array([index[plain(name)] for name in given], np.int32), tuple(classes or ()) or None


def _doubts(targets: np.ndarray, names: tuple[str, ...] | None) -> list[str]:
    """Points out a class with no images, or with so few that it may be a slip."""
    counts = np.bincount(targets)
    rarest = int(counts.argmin())
    is_odd = counts[rarest] == 0 or (counts[rarest] == 1 and np.median(counts) >= 5)
    return [
        f"The class {names[rarest] if names else rarest!r} has {counts[rarest]} image(s)."
    ] * bool(is_odd)


def _split_folders(folder: Path, paths: list[Path], split: str) -> dict[str, Path]:
    """Finds the splits' subfolders. One alone among others is a class: it may hold trains."""
    tops = {path.relative_to(folder).parts[0] for path in paths if _is_image(path)}
    names = {_ALIASES.get(name.lower(), name.lower()): name for name in tops}
    parts = {key: folder / name for key, name in names.items() if key in (*_SPLITS, split)}
    return parts if len(parts) > 1 or len(parts) == len(names) else {}


def _chosen(folder: Path, parts: dict[str, Path], split: str) -> Path:
    for name in _SPLITS[1:] if split == "test" else [split]:
        if name in parts:
            return parts[name]
    raise ValueError(f"{folder} has no split {split!r}; use {', '.join(sorted(parts))}.")


def _is_image(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in FORMATS


def _wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        # Links are followed, as data sets are often assembled from them, but never in a circle.
        folders[:] = [
            name
            for name in folders
            if _wanted(name) and not here.is_relative_to((here / name).resolve())
        ]
        yield from (Path(parent, name) for name in files if _wanted(name))
