"""A table that gives each image's class, as a spreadsheet saves it."""

import collections
import csv
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

_FILE_COLUMNS = ("path", "filepath", "imagepath", "file", "filename", "image", "imagename")
_CLASS_COLUMNS = ("classindex", "label", "class", "target", "classid", "classname", "category")
_NO_VALUE = re.compile(r"#[\w/]+[!?]|#?n/a|<na>|nan|null|-?inf|[-?]", re.IGNORECASE)


def read_lines(path: Path) -> list[str]:
    """Returns the lines of a text file, with their ends."""
    try:
        return path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8.") from error


def plain(text: str) -> str:
    """Returns a name without the differences that people do not mean."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def read(path: Path, files: Sequence[str], others: Sequence[str] = ()) -> list[str]:
    """Returns the class of each file, named by its path within the folder.

    A row may name a file by that path, by a longer one that ends so, or by an ending that no
    other image shares, nor any of `others`. Rows for other files are ignored.
    """
    wanted = collections.defaultdict(list)
    for file in [*files, *others]:
        for key in _tails(PurePosixPath(file).parts):
            wanted[key].append(file)
    exact, classes = {*files, *others}, dict[str, str]()
    paths = set(map(plain, exact))
    own = set(files)
    for line, name, label in _rows(path):
        parts = PurePosixPath(name.replace("\\", "/")).parts
        tails = _tails(parts)
        key = next((tail for tail in tails if tail in paths), tails[0])
        matches = ["/".join(parts)] if "/".join(parts) in exact else wanted.get(key, [])
        if len(matches) > 1 and not own.isdisjoint(matches):
            raise ValueError(f"{path}, line {line}: {name} fits {matches[:2]}; give its full path.")
        for file in own.intersection(matches):
            if classes.setdefault(file, label) != label:
                raise ValueError(f"{path}, line {line}: {name} has a second class; keep one.")
    if missing := [file for file in files if not classes.get(file)]:
        raise ValueError(
            f"{path} gives no class for {len(missing)} image(s), such as {missing[0]}; add them."
        )
    for file in files:
        if _NO_VALUE.fullmatch(label := classes[file]):
            raise ValueError(f"{path} gives {file} the class {label!r}; correct or remove it.")
    return [classes[file] for file in files]


def _tails(parts: Sequence[str]) -> list[str]:
    return [plain("/".join(parts[start:])) for start in range(len(parts))]


def _rows(path: Path) -> list[tuple[int, str, str]]:
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(
                csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            header = [re.sub("[^a-z]", "", plain(cell)) for cell in cells]
            columns = [
                next((header.index(name) for name in names if name in header), -1)
                for names in (_FILE_COLUMNS, _CLASS_COLUMNS)
            ]
            if -1 not in columns:
                return _body(path, lines, start + 1, delimiter, columns)
    raise ValueError(
        f"{path} has no header that names both columns; start it with the line path,label."
    )


def _body(
    path: Path, lines: list[str], start: int, delimiter: str, columns: list[int]
) -> list[tuple[int, str, str]]:
    reader, rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), []
    try:
        for cells in reader:
            name, label = (cells[i].strip() if i < len(cells) else "" for i in columns)
            if name.strip("./"):
                rows.append((start + reader.line_num, name, label))
    except csv.Error as error:
        raise ValueError(f"{path}, line {start + reader.line_num}: {error}; correct it.") from error
    return rows
