"""Reading CIFAR's Python-format files as data. Nothing that a file names is imported or run."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np


class _Stub:
    """Stands in for a NumPy array or type, and only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.parts = arguments

    def __setstate__(self, state: tuple) -> None:
        self.parts += state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes for Python 2
            return lambda text, _: text.encode("latin1")
        array_parts = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if module.partition(".")[0] == "numpy" and name in array_parts:
            return _Stub
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def read_dictionary(content: bytes, path: Path) -> dict[str, Any]:
    """Returns a pickled dictionary, with text for its keys and each array as flat bytes."""
    try:
        found = _Reader(io.BytesIO(content), encoding="bytes").load()
        return {_text(key): _plain(value) for key, value in found.items()}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(f"{path} is not a whole CIFAR file ({error}); copy it again.") from error


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def _plain(value: Any) -> Any:
    if not isinstance(value, _Stub):
        return list(map(_text, value)) if isinstance(value, list) else value
    (kind,) = (part for part in value.parts if isinstance(part, _Stub))
    if _text(kind.parts[0]) != "u1" or any(part is True or part == "F" for part in value.parts):
        raise ValueError("an array is not of bytes, row by row")
    content = max((p for p in value.parts if isinstance(p, bytes | bytearray)), key=len)
    return np.frombuffer(content, np.uint8)
