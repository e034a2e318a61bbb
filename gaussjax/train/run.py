"""The run folder: what was asked for, a checkpoint, and the metrics so far."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock
import jax
from flax import nnx
from jax.experimental import multihost_utils

from gaussjax.models.presets import build, from_fields
from gaussjax.train import checkpoints
from gaussjax.train.recipe import Recipe
from gaussjax.train.step import State, model_state, with_state

FORMAT_VERSION = 1
_MANIFEST, _LOCK = "run.json", ".lock"
History = list[dict[str, Any]]


def write_json(path: Path, value: Any) -> None:
    """Saves plain values, as `replace_text` does."""
    replace_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def replace_text(path: Path, text: str) -> None:
    """Replaces a file in one step, so that a crash never leaves half of it."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8", newline="")
    draft.replace(path)


class Run:
    """A run folder.

    Attributes:
        folder: Its absolute path.
        manifest: The contents of `run.json`.
    """

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder).expanduser().resolve()
        path = self.folder / _MANIFEST
        if not path.is_file():
            raise ValueError(
                f"{folder} has no {_MANIFEST}; pass a folder that gaussjax trained in."
            )
        try:
            self.manifest: dict[str, Any] = json.loads(path.read_bytes())
            version = self.manifest["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged ({error}); restore it from a copy.") from error
        if version != FORMAT_VERSION:
            raise ValueError(
                f"{folder} has format version {version}, and this gaussjax reads "
                f"{FORMAT_VERSION}; upgrade gaussjax."
            )

    @classmethod
    @contextlib.contextmanager
    def claim(cls, folder: str | os.PathLike, settings: dict, about: dict) -> Iterator[Self]:
        """Opens a folder for training, alone: a new one, or one with the same `settings`.

        `about` is recorded too, but may differ when the run resumes.
        """
        folder = Path(folder).expanduser()
        with contextlib.ExitStack() as stack:
            if jax.process_index() == 0:
                stack.enter_context(_lock(folder))
                _write_manifest(folder, json.loads(json.dumps(settings)), about)
            _wait_for_all("claim")
            yield cls(folder)

    @property
    def epoch(self) -> int:
        """The last epoch saved, or 0."""
        return max(self._saved, default=0)

    @property
    def history(self) -> History:
        """The metrics of each epoch that was validated."""
        if not self._saved:
            return []
        with self._reading(self.epoch) as path:
            return checkpoints.read_history(path)

    @property
    def _saved(self) -> list[int]:
        return checkpoints.saved_epochs(self.folder / "checkpoints")

    @property
    def chosen_epoch(self) -> int:
        """The epoch that `load_model` gives: the last, or the one nearest `target_error`."""
        return self._choose(self.history)

    @property
    def label(self) -> str:
        """What to call the chosen epoch's model."""
        name, settings = self.manifest["model"], self.manifest["settings"]
        epoch, epochs = self.chosen_epoch, settings["recipe"]["epochs"]
        is_final = "conversion" in settings or epoch == epochs
        return name if is_final else f"{name}, epoch {epoch} of {epochs}"

    def load_model(self) -> Any:
        """Returns the chosen epoch's model, in evaluation mode, on this machine's first device."""
        if not self._saved:
            raise ValueError(f"{self.folder} has no checkpoint yet; train for an epoch first.")
        spec = from_fields(self.manifest["settings"]["architecture"])
        outline = nnx.eval_shape(lambda: build(spec, rngs=nnx.Rngs(0)))
        model = with_state(outline, self.restore(model_state(outline), self.chosen_epoch))
        model.eval()
        return model

    def restore(self, like: State, epoch: int) -> State:
        """Reads the parts of a checkpoint that `like` has."""
        with self._reading(epoch) as path:
            return checkpoints.read_state(path, like)

    def save(self, state: State, history: History) -> None:
        """Saves an epoch. Only once it is whole do the others go, except the chosen one."""
        if jax.process_index() == 0:
            try:
                checkpoints.write(
                    self.folder / "checkpoints", state, history, self._choose(history)
                )
            except Exception as error:  # Orbax and TensorStore raise many kinds
                raise OSError(
                    f"The checkpoint cannot be written in {self.folder} ({_cause(error)}). The one "
                    "before is intact; make room, and run the same command to resume."
                ) from error
        self.export_history(history)
        _wait_for_all("save")

    def export_history(self, history: History) -> None:
        """Copies the metrics to `metrics.json`, for other programs to read."""
        if jax.process_index() == 0:
            write_json(self.folder / "metrics.json", history)

    def _choose(self, history: History) -> int:
        target = self.manifest["settings"]["recipe"]["target_error"]
        if target is None or not history:
            return history[-1]["epoch"] if history else 0
        return min(history, key=lambda row: abs(row["validation_error"] - target))["epoch"]

    @contextlib.contextmanager
    def _reading(self, epoch: int) -> Iterator[Path]:
        try:
            yield self.folder / "checkpoints" / str(epoch)
        except Exception as error:  # as above
            raise ValueError(
                f"The checkpoint in {self.folder} cannot be read ({_cause(error)}); "
                "restore it from a copy."
            ) from error


def _cause(error: Exception) -> str:
    text = str(error)
    return "the disk is full" if "No space left" in text else text.partition("\n")[0][:200]


def _wait_for_all(name: str) -> None:
    """The first host writes, and the others read what it wrote, from a folder that they share."""
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def _lock(folder: Path) -> Any:
    folder.mkdir(parents=True, exist_ok=True)
    visible = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if visible and _MANIFEST not in visible:
        raise ValueError(f"{folder} holds files that are not a run; choose an empty folder.")
    try:
        return filelock.FileLock(folder / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise ValueError(f"Another process is training in {folder}; wait for it.") from None


def _write_manifest(folder: Path, settings: dict, about: dict) -> None:
    versions = {name: importlib.metadata.version(name) for name in ("gaussjax", "jax", "flax")}
    manifest = {
        "format_version": FORMAT_VERSION,
        **about,
        "settings": settings,
        "versions": versions,
    }
    if (folder / _MANIFEST).exists():
        stored = Run(folder).manifest
        _check_same(_with_defaults(stored["settings"]), settings, folder)
        manifest = stored | about  # the data may have moved
    write_json(folder / _MANIFEST, manifest)


def _with_defaults(settings: dict) -> dict:
    """A setting that a folder does not name has its default."""
    readers: dict = {"architecture": from_fields, "recipe": lambda fields: Recipe(**fields)}
    filled = {k: dataclasses.asdict(readers[k](v)) for k, v in settings.items() if k in readers}
    return json.loads(json.dumps(settings | filled))


def _check_same(stored: dict, wanted: dict, folder: Path) -> None:
    if "conversion" in stored and "conversion" not in wanted:
        raise ValueError(f"{folder} holds a converted model; choose another folder.")
    changes = [
        f"{name} {reprlib.repr(stored.get(group, {}).get(name))}, not {reprlib.repr(value)}"
        for group, values in wanted.items()
        for name, value in values.items()
        if stored.get(group, {}).get(name) != value
    ]
    if changes:
        raise ValueError(
            f"{folder} was trained with {'; '.join(changes)}. "
            "Repeat its settings to resume it, or choose another folder."
        )
