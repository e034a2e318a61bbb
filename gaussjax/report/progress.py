"""The progress bar."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import track


def progress_bar(
    title: str, *, quiet: bool = False, total: int | None = None
) -> Callable[[Any], Iterable]:
    """Returns a wrapper for a sequence, which shows a bar if standard error is a terminal."""
    console = Console(stderr=True)
    hidden = quiet or not console.is_terminal
    return functools.partial(
        track,
        description=escape(title),
        total=total,
        console=console,
        transient=True,
        disable=hidden,
    )
