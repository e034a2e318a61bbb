"""Writes `api.md` from the docstrings: `python docs/make_api.py`."""

import inspect
import re
import textwrap
from pathlib import Path

import gaussjax

PACKAGES = [
    "nn",
    "models",
    "audit",
    "penalties",
    "spectral",
    "kernels",
    "data",
    "train",
    "pretrained",
]
PAGE = Path(__file__).with_name("api.md")


def page() -> str:
    parts = ["# API reference", "Made from the docstrings by `python docs/make_api.py`."]
    for package in [gaussjax, *(getattr(gaussjax, name) for name in PACKAGES)]:
        parts.append(f"## `{package.__name__}`")
        for name in sorted(package.__all__, key=str.lower):
            if inspect.isfunction(inspect.unwrap(found := getattr(package, name))):
                parts += _entry(name, found)
            elif inspect.isclass(found):
                parts += _entry(name, found, found.__init__)
    return "\n\n".join(parts) + "\n"


def _entry(name: str, item: object, called: object = None) -> list[str]:
    parameters = [
        parameter.replace(annotation=parameter.empty, default=_short(parameter.default))
        for parameter in inspect.signature(called or item).parameters.values()
        if parameter.name != "self"
    ]
    call = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    ")
    text = inspect.getdoc(item).partition(">>>")[0].strip()
    blocks = [_listed(b) if re.match(r"\w+:\n", b) else b for b in text.split("\n\n")]
    return [f"### `{name}`", f"```text\n{call.replace('Ellipsis', '...')}\n```", *blocks]


def _short(default: object) -> object:
    is_plain = isinstance(default, int | float | str | tuple | None)
    return default if is_plain or default is inspect.Parameter.empty else ...


def _listed(section: str) -> str:
    """Turns a section such as `Args:` into a Markdown list."""
    title, _, body = section.partition("\n")
    items = re.sub(r"^(\w+):", r"- `\1`:", textwrap.dedent(body), flags=re.M)
    return f"{title}\n\n{items}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
