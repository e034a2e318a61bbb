"""What the evaluator and the training loop add to the passes that they must run.

The network is narrow, since a cheap pass shows any overhead most.
"""

import dataclasses
import tempfile
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax import models
from gaussjax.audit.shifts import shift_sensitivity
from gaussjax.bench.networks import forward_entrant, random_batch
from gaussjax.bench.race import Entrant, Settings, race
from gaussjax.data import Dataset
from gaussjax.train.loop import train_epoch
from gaussjax.train.recipe import Recipe
from gaussjax.train.run import Run
from gaussjax.train.step import initial_state, make_optimizer, make_step
from gaussjax.train.validation import split_rows, validate


def overheads(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times `shift_sensitivity`, then an epoch."""
    small: dict[str, Any] = {"width": 4, "blocks": (1, 1)} if settings.tiny else {"width": 16}
    model = models.create("gaussnet18", rngs=nnx.Rngs(0), **small)
    yield _evaluator(model, settings)
    yield _epoch(model, settings)


def _evaluator(model: nnx.Module, settings: Settings) -> dict[str, Any]:
    images, labels = random_batch(4 if settings.tiny else 1024)
    entrants = []
    for size in (4,) if settings.tiny else (32, 64, 128, 256):
        forward = forward_entrant("", model, images[:size]).call
        entrants.append(Entrant("nine forward passes", _repeated(forward, 9), size))
    entrants.append(
        Entrant("shift_sensitivity", lambda: shift_sensitivity(model, images, labels), len(images))
    )
    return race("evaluator, per image", entrants, settings.rounds)


def _epoch(model: nnx.Module, settings: Settings) -> dict[str, Any]:
    """Times an epoch's parts, each spread over the steps of a CIFAR-10 epoch, and adds them up.

    Two whole epochs would lie minutes apart, and the machine's drift would hide the difference.
    """
    recipe = Recipe(batch_size=4, shift_images=4) if settings.tiny else Recipe()
    training_rows, validation_rows = split_rows(80 if settings.tiny else 50_000, recipe)
    steps = len(training_rows) // recipe.batch_size
    images, labels = random_batch(len(validation_rows))
    data = Dataset("noise", images, labels, num_classes=10)
    batches = np.random.default_rng(0).integers(len(data), size=(6, recipe.batch_size))
    optimizer = make_optimizer(recipe, steps)
    state, step = initial_state(model, optimizer), make_step(model, optimizer, recipe)
    epochs: list[dict] = []

    def loop() -> Any:
        nonlocal state
        state, _ = train_epoch(step, state, ((images[rows], labels[rows]) for rows in batches))
        return state

    batch = jax.device_put(random_batch(recipe.batch_size))

    def bare() -> Any:
        nonlocal state  # the loop's own, since where the buffers lie moves a time by a tenth
        state, _ = step(state, *batch)
        return state

    stored = {"recipe": dataclasses.asdict(recipe)}
    with tempfile.TemporaryDirectory() as folder, Run.claim(folder, stored, {}) as run:

        def save() -> None:
            epochs.append({"epoch": len(epochs) + 1})
            run.save(state, epochs)

        entrants = [
            Entrant("bare steps", _repeated(bare, len(batches)), len(batches)),
            Entrant("steps in the loop", loop, len(batches)),
            Entrant("validation", lambda: validate(model, data, recipe), steps),
            Entrant("checkpoint", save, steps),
        ]
        result = race("training epoch, per step", entrants, settings.rounds)
    parts = list(result["entrants"].values())[1:]
    result["entrants"]["whole epoch"] = {
        "seconds": sum(part["seconds"] for part in parts),
        "quartiles": np.sum([part["quartiles"] for part in parts], axis=0).tolist(),
    }
    return result


def _repeated(call: Any, count: int) -> Any:
    def run() -> None:
        for _ in range(count):
            result = call()
        jax.block_until_ready(result)

    return run
