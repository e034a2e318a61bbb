"""The run folder: what was asked for, a checkpoint, and the metrics so far."""

import contextlib
import importlib.metadata
import json
import os
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock
import jax
import orbax.checkpoint as ocp
from flax import nnx

from gaussjax.models import Architecture, ResNet
from gaussjax.train.step import State, model_state, with_state

FORMAT_VERSION = 1
_MANIFEST, _LOCK = "run.json", ".lock"
History = list[dict[str, Any]]


def write_json(path: Path, value: Any) -> None:
    """Replaces a JSON file in one step, so that a crash never leaves half of it."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")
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
        folder.mkdir(parents=True, exist_ok=True)
        visible = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
        if visible and _MANIFEST not in visible:
            raise ValueError(f"{folder} holds files that are not a run; choose an empty folder.")
        try:
            lock = filelock.FileLock(folder / _LOCK, blocking=False).acquire()
        except filelock.Timeout:
            raise ValueError(f"Another process is training in {folder}; wait for it.") from None
        with lock:
            settings = json.loads(json.dumps(settings))
            packages = ("gaussjax", "jax", "flax")
            manifest = {
                "format_version": FORMAT_VERSION,
                **about,
                "settings": settings,
                "versions": {name: importlib.metadata.version(name) for name in packages},
            }
            if (folder / _MANIFEST).exists():
                stored = cls(folder).manifest
                _check_same(stored["settings"], settings, folder)
                manifest = stored | about  # the data may have moved
            write_json(folder / _MANIFEST, manifest)
            yield cls(folder)

    @property
    def epoch(self) -> int:
        """The number of epochs saved."""
        return max(ocp.utils.checkpoint_steps(self.folder / "checkpoints"), default=0)

    @property
    def history(self) -> History:
        """The metrics of each saved epoch."""
        if self.epoch == 0:
            return []
        return self._restore(self.epoch, history=ocp.args.JsonRestore())["history"]["epochs"]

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

    def load_model(self) -> ResNet:
        """Returns the chosen epoch's model, in evaluation mode, on this machine's first device."""
        if self.epoch == 0:
            raise ValueError(f"{self.folder} has no checkpoint yet; train for an epoch first.")
        spec = Architecture(**self.manifest["settings"]["architecture"])
        outline = nnx.eval_shape(lambda: ResNet(spec, rngs=nnx.Rngs(0)))
        model = with_state(outline, self.restore(model_state(outline), self.chosen_epoch))
        model.eval()
        return model

    def restore(self, like: State, epoch: int) -> State:
        """Reads the parts of a checkpoint that `like` has."""
        here = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
        shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=here), like)
        parts = {name: ocp.args.StandardRestore(part) for name, part in shapes.items()}
        return dict(self._restore(epoch, **parts))

    def save(self, state: State, history: History) -> None:
        """Saves an epoch. Only once it is whole do the others go, except the chosen one."""
        parts: dict[str, Any] = {name: ocp.args.StandardSave(part) for name, part in state.items()}
        parts["history"] = ocp.args.JsonSave({"epochs": history})
        kept = ocp.checkpoint_managers.CustomSteps([len(history), self._choose(history)])
        options = ocp.CheckpointManagerOptions(
            preservation_policy=kept, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        with ocp.CheckpointManager(self.folder / "checkpoints", options=options) as manager:
            manager.save(len(history), args=ocp.args.Composite(**parts))
        self.export_history(history)

    def export_history(self, history: History) -> None:
        """Copies the metrics to `metrics.json`, for other programs to read."""
        write_json(self.folder / "metrics.json", history)

    def _choose(self, history: History) -> int:
        target = self.manifest["settings"]["recipe"]["target_error"]
        if target is None or not history:
            return len(history)
        return min(history, key=lambda row: abs(row["validation_error"] - target))["epoch"]

    def _restore(self, epoch: int, **parts: Any) -> Any:
        path = self.folder / "checkpoints" / str(epoch)
        try:
            with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as reader:
                return reader.restore(path, args=ocp.args.Composite(**parts))
        except Exception as error:  # Orbax and TensorStore raise many kinds
            cause = str(error).partition("\n")[0][:200]
            raise ValueError(
                f"The checkpoint in {self.folder} cannot be read ({cause}); restore it from a copy."
            ) from error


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
