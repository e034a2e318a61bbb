"""The one training loop."""

import dataclasses
import functools
import math
import os
import reprlib
import time
from collections.abc import Iterable

import jax
import numpy as np
import optax
from flax import nnx
from rich.console import Console
from rich.text import Text

from gaussjax.data import Dataset
from gaussjax.models import CKNSpec, Spec, build, linear_layers
from gaussjax.ops import devices
from gaussjax.report.progress import progress_bar
from gaussjax.train import start
from gaussjax.train.reading import epoch_batches, read_batches
from gaussjax.train.recipe import Recipe
from gaussjax.train.run import History, Run
from gaussjax.train.step import State, Step, initial_state, make_optimizer, make_step, with_state
from gaussjax.train.validation import split_rows, validate


class DivergedError(ValueError):
    """The loss or the weights are no longer numbers."""


def fit(
    spec: Spec,
    data: Dataset,
    recipe: Recipe,
    folder: str | os.PathLike,
    *,
    name: str = "model",
    source: str | None = None,
    quiet: bool = False,
) -> Run:
    """Trains a network in a run folder, or resumes it there from its last checkpoint.

    It uses every device, of every host. A CKN's epoch 0 is its unsupervised fit.

    Args:
        spec: The network. Its classes, channels and preprocessing are taken from `data`.
        data: The training set, of which `recipe` holds some out for validation.
        recipe: How to train.
        folder: A new or empty folder, or that of a run with the same settings and data.
        name: What to call the model in reports. A preset's name brings its own shift penalty.
        source: How `gaussjax.data.load` finds the data again, for `gaussjax audit`.
        quiet: Whether to hide the progress bar and the line for each epoch.
    """
    recipe, starts_unsupervised = recipe.for_model(name), isinstance(spec, CKNSpec)
    recipe.check(least_epochs=0 if starts_unsupervised else 1)
    spec = start.spec_for(spec, data, recipe)
    training_rows, validation_rows = split_rows(len(data), recipe)
    settings = {
        "architecture": dataclasses.asdict(spec),
        "recipe": dataclasses.asdict(recipe),
        "data": {"images": len(data), "data_fingerprint": data.fingerprint()},
    }
    about = {"model": name, "data": data.name, "source": source}
    quiet = quiet or jax.process_index() > 0
    console = Console(stderr=True, quiet=quiet, highlight=False)

    with Run.claim(folder, settings, about) as run:
        history, done, held_out = run.history, run.epoch, data.take(validation_rows)
        run.export_history(history)
        if _is_over(history, recipe):
            return run
        model, started = build(spec, rngs=nnx.Rngs(recipe.seed)), time.perf_counter()
        layers = linear_layers(model, data.images) if recipe.spectral_radius else None
        optimizer = make_optimizer(recipe, len(training_rows) // recipe.batch_size, layers)
        step_for = functools.cache(functools.partial(make_step, model, optimizer))

        def record(state: State, epoch: int, metrics: dict) -> None:
            nonlocal started
            metrics |= validate(with_state(model, state), held_out, recipe)
            history.append({"epoch": epoch, **metrics, "seconds": time.perf_counter() - started})
            run.save(state, history)
            line = f"{name} epoch {epoch}/{recipe.epochs}: {_describe(history[-1])}"
            console.print(Text(line), soft_wrap=True)
            started = time.perf_counter()

        if history:
            console.print(Text(f"{name}: resuming after epoch {done}"))
            state = run.restore(initial_state(model, optimizer), done)
        else:
            console.print(
                Text(_opening(name, data, len(training_rows), len(held_out))), soft_wrap=True
            )
            start.fit_standardization(model, data, training_rows)
            if starts_unsupervised:
                key, bar = jax.random.key(recipe.seed), progress_bar(name, quiet=quiet)
                start.fit_unsupervised(key, model, data, training_rows, held_out, bar)
            state = initial_state(model, optimizer)
        state = devices.copy_to_all(state)
        if starts_unsupervised and not history:
            record(state, 0, {})

        for epoch in range(done + 1, recipe.epochs + 1):
            if _is_over(history, recipe):
                break
            order = epoch_batches(training_rows, recipe.batch_size, recipe.seed, epoch)
            bar = progress_bar(
                f"{name} epoch {epoch}/{recipe.epochs}", quiet=quiet, total=len(order)
            )
            batches = bar(read_batches(data, order))
            state, metrics = train_epoch(step_for(recipe.at_epoch(epoch)), state, batches)
            if epoch % recipe.validate_every == 0 or epoch == recipe.epochs:
                record(state, epoch, metrics)
        return run


def train_epoch(step: Step, state: State, batches: Iterable[tuple]) -> tuple[State, dict]:
    """Takes a step on each `(images, labels)`, and returns the state and the mean metrics."""
    metrics: list[dict[str, jax.Array]] = []
    for batch in batches:
        state, latest = step(state, *devices.deal(batch))
        # Waiting for the step before keeps the device busy and the progress bar truthful.
        if metrics:
            _check_loss(metrics[-1]["loss"])
        metrics.append(latest)
    _check_loss(metrics[-1]["loss"])
    _check_loss(_total(state["params"]))  # the last step may be the one that diverged
    means = {name: np.mean(jax.device_get([m[name] for m in metrics])) for name in metrics[0]}
    return state, {f"train_{name}": float(value) for name, value in means.items()}


def _is_over(history: History, recipe: Recipe) -> bool:
    return any(recipe.ends_after(row["epoch"], row["validation_error"]) for row in history)


@jax.jit
def _total(params: dict) -> jax.Array:
    return optax.tree.sum(params)


def _check_loss(loss: jax.Array) -> None:
    if not math.isfinite(loss):
        raise DivergedError(
            f"The loss or the weights became {float(loss)}; the last checkpoint is intact. "
            "Train in a new folder with a lower learning_rate."
        )


def _opening(name: str, data: Dataset, training: int, validation: int) -> str:
    shape, names = "×".join(map(str, data.images.shape[1:])), reprlib.repr(data.class_names)
    classes = f"{data.num_classes} classes{f' {names}' if data.class_names else ''}"
    return (
        f"{name}: {training:,} examples to train on and {validation:,} held out, {shape}, {classes}"
    )


def _describe(metrics: dict) -> str:
    parts = [f"loss {metrics['train_loss']:.3f}"] if "train_loss" in metrics else []
    parts.append(f"validation error {metrics['validation_error']:.1%}")
    if "validation_delta1" in metrics:
        parts.append(f"Δ1 {metrics['validation_delta1']['value']:.1%}")
    return ", ".join([*parts, f"{metrics['seconds']:.0f} s"])
