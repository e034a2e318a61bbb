"""Finding and fetching the files of a data set."""

import os
from pathlib import Path

import pooch
import requests


def cache_folder() -> Path:
    """Returns where downloads are kept: `$GAUSSJAX_DATA`, or the user's cache."""
    return Path(os.environ.get("GAUSSJAX_DATA") or pooch.os_cache("gaussjax") / "data")


def fetch(url: str, checksum: str) -> Path:
    """Returns a checked local copy of a file, downloading it if need be."""
    name = url.rpartition("/")[2]
    try:
        return Path(pooch.retrieve(url, checksum, fname=name, path=cache_folder()))
    except requests.RequestException as error:
        raise ValueError(
            f"Could not download {url} ({type(error).__name__}); put that file in "
            f"{cache_folder()}, or pass the path of an unpacked copy."
        ) from error


def list_files(folder: Path) -> dict[str, Path]:
    """Returns the files of a folder by their lower-case names."""
    return {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_file()}
