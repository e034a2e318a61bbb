"""Orbax checkpoints of a state that every host holds whole, so that one host can act alone."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from gaussjax.train.step import State


def saved_epochs(folder: Path) -> list[int]:
    """Lists the whole checkpoints."""
    return ocp.utils.checkpoint_steps(folder)


def write(folder: Path, state: State, history: list[dict], chosen: int) -> None:
    """Saves the history's last epoch. Once that is whole, the others go, except `chosen`."""
    epoch, alone = history[-1]["epoch"], _alone()
    filled = _without_empty_parts(jax.device_get(state))
    parts: dict[str, Any] = {name: ocp.args.StandardSave(part) for name, part in filled.items()}
    parts["history"] = ocp.args.JsonSave({"epochs": history})
    if shutil.disk_usage(folder.parent).free < 2**20 + sum(
        a.nbytes for a in jax.tree.leaves(filled)
    ):
        raise OSError("No space left")  # midway, TensorStore would print pages about it
    folder.mkdir(exist_ok=True)
    options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.CustomSteps([epoch, chosen]),
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        multiprocessing_options=alone,
        create=False,
    )
    with ocp.CheckpointManager(folder, options=options) as manager:
        manager.save(epoch, args=ocp.args.Composite(**parts))


def read_state(path: Path, like: State) -> State:
    """Reads the parts that `like` has, onto this host's default device."""
    blank = jax.tree.map(lambda a: np.empty(a.shape, a.dtype), _without_empty_parts(like))
    parts = {name: ocp.args.StandardRestore(part) for name, part in blank.items()}
    return like | jax.tree.map(jax.numpy.array, dict(_read(path, parts)))


def read_history(path: Path) -> list[dict]:
    """Reads the metrics up to a checkpoint."""
    return _read(path, {"history": ocp.args.JsonRestore()})["history"]["epochs"]


def _read(path: Path, parts: dict) -> Any:
    handler = ocp.CompositeCheckpointHandler()
    with ocp.Checkpointer(handler, multiprocessing_options=_alone()) as reader:
        return reader.restore(path, args=ocp.args.Composite(**parts))


def _without_empty_parts(state: State) -> State:
    """Orbax refuses a part with no arrays, such as a CKN's buffers."""
    return {name: part for name, part in state.items() if jax.tree.leaves(part)}


def _alone() -> Any:
    me = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
