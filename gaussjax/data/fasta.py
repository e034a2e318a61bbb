"""Protein sequences, from FASTA files."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gaussjax.data.dataset import Dataset
from gaussjax.data.label_table import plain, read_lines

ALPHABET = "ARNDCQEGHILKMFPSTWYV"
MAX_RESIDUES, MAX_POSITIONS = 50_000, 100_000_000
_SUFFIXES = (".fasta", ".fa", ".faa", ".fas")
_SPLIT = re.compile(r"(?<![^\W_])(train|test|val)(?![^\W_])")
_PADDING = 64  # more than the protein network sees at once, so a set's longest changes nothing


def read(path: str | Path) -> list[tuple[str, str]]:
    """Returns each record's header and its residues, in capitals.

    Lines may be wrapped or numbered. Comments, gaps (`-`, `.`) and a final `*` are dropped.
    """
    records: list[tuple[str, list[str]]] = []
    for number, line in enumerate(map(str.strip, read_lines(Path(path))), start=1):
        if line.startswith(">"):
            records.append((" ".join(line[1:].split()), []))
        elif line and line[0] not in ";#":
            letters = re.sub(r"[\s\d.-]", "", line).removesuffix("*")
            if not records or not re.fullmatch("[A-Za-z]*", letters):
                wanted = "letters only" if records else "a header that starts with > first"
                raise ValueError(f"{path}, line {number} is {line[:40]!r}; use {wanted}.")
            records[-1][1].append(letters.upper())
    found = [(header, "".join(parts)) for header, parts in records]
    if not found:
        raise ValueError(f"{path} has no sequences; replace or remove it.")
    for header, residues in found:
        if not 0 < len(residues) <= MAX_RESIDUES:
            raise ValueError(
                f"{path} has {len(residues):,} residues in {header[:60]!r}; "
                f"use 1 to {MAX_RESIDUES:,}."
            )
    return found


def one_hot(sequences: Sequence[str], length: int | None = None) -> np.ndarray:
    """Returns `(count, length, 20)` floats. Other letters, and padding, are 1/20 throughout.

    By default nothing is cut. With a `length`, sequences are cut or padded at the end.

    >>> one_hot(["AX"], 3)[0, :, 0].round(2).tolist() == [1, np.float32(0.05), np.float32(0.05)]
    True
    """
    length = length or (max(map(len, sequences)) // _PADDING + 2) * _PADDING
    if len(sequences) * length > MAX_POSITIONS:
        raise ValueError(
            f"{len(sequences):,} sequences, padded to {length:,}, pass the limit of "
            f"{MAX_POSITIONS:,} positions; cut or leave out the longest."
        )
    table = np.full((256, len(ALPHABET)), 1 / len(ALPHABET), np.float32)
    table[list(ALPHABET.encode())] = np.eye(len(ALPHABET))
    text = "".join(sequence[:length].upper().ljust(length) for sequence in sequences)
    return table[np.frombuffer(text.encode("ascii"), np.uint8).reshape(-1, length)]


def files_in(folder: Path) -> list[Path]:
    """Lists the FASTA files in a folder and its subfolders."""
    found = sorted([*folder.glob("[!.]*"), *folder.glob("[!._]*/[!.]*")])
    return [path for path in found if is_fasta(path)]


def is_fasta(path: Path) -> bool:
    """Goes by the name. A gzipped file counts, so that it is refused and not passed over."""
    return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def load(folder: Path, split: str) -> Dataset:
    """Reads a file for each class and split: `train/kinase.fasta`, or `kinase-train.fasta`."""
    files: dict[str, dict[str, list[Path]]] = collections.defaultdict(dict)
    for path in files_in(folder):
        if path.suffix.lower() == ".gz":
            raise ValueError(f"{path} is gzipped; unpack it.")
        name = plain(path.relative_to(folder).with_suffix("").as_posix())
        if len(splits := _SPLIT.findall(name)) != 1:
            raise ValueError(
                f"{path} is in no one split; name it CLASS-train, or pass the folder above."
            )
        label = "-".join(filter(None, re.split(r"[\W_]+", _SPLIT.sub("", name))))
        files[splits[0]].setdefault(label, []).append(path)
    files["test"] = files["test"] or files["val"]
    classes = sorted(files["train"] or files["test"])
    if unknown := sorted(files[split].keys() - classes) or not files[split]:
        lack = f"training file for {unknown}" if files[split] else f"{split} files"
        raise ValueError(f"{folder} has no {lack}; give each class one for each split.")
    rows = [
        (residues, classes.index(label))
        for label, paths in files[split].items()
        for path in paths
        for _, residues in read(path)
    ]
    # Mixed, so that the first few are not all of one class.
    sequences, labels = zip(
        *np.random.default_rng(0).permutation(np.array(rows, object)), strict=True
    )
    name = folder.resolve().name
    return Dataset(
        name, one_hot(sequences), np.array(labels, np.int32), len(classes), tuple(classes)
    )
