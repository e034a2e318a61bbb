"""The one training loop."""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Iterable

import jax
import numpy as np
from flax import nnx
from rich.console import Console
from rich.text import Text

from gaussjax.data import Dataset, Preprocessing
from gaussjax.models import Architecture, ResNet
from gaussjax.report.progress import progress_bar
from gaussjax.train.recipe import Recipe
from gaussjax.train.run import Run
from gaussjax.train.step import State, Step, initial_state, make_optimizer, make_step, with_state
from gaussjax.train.validation import split_rows, validate


def fit(
    spec: Architecture,
    data: Dataset,
    recipe: Recipe,
    folder: str | os.PathLike,
    *,
    name: str = "model",
    source: str | None = None,
    quiet: bool = False,
) -> Run:
    """Trains a network in a run folder, or resumes it there from its last whole epoch.

    Args:
        spec: The network. Its classes, channels and preprocessing are taken from `data`.
        data: The training set, of which `recipe` holds some out for validation.
        recipe: How to train.
        folder: A new or empty folder, or that of a run with the same settings and data.
        name: What to call the model in reports. A preset's name brings its own shift penalty.
        source: How `gaussjax.data.load` finds the data again, for `gaussjax audit`.
        quiet: Whether to hide the progress bar and the line for each epoch.
    """
    recipe = recipe.for_model(name)
    recipe.check()
    labels, (height, width, channels) = data.required_labels(), data.images.shape[1:]
    whole_image = Preprocessing((height, width), crop_fraction=1.0, channels=channels)
    spec = dataclasses.replace(
        spec,
        num_classes=data.num_classes,
        in_channels=channels,
        preprocessing=getattr(data.images, "preprocessing", whole_image),
        class_names=data.class_names,
    )
    training_rows, validation_rows = split_rows(len(data), recipe)
    steps = len(training_rows) // recipe.batch_size
    nnx.eval_shape(lambda: ResNet(spec, rngs=nnx.Rngs(0)))  # a bad setting must not claim a folder
    settings = {
        "architecture": dataclasses.asdict(spec),
        "recipe": dataclasses.asdict(recipe),
        "data": {"images": len(data), "data_fingerprint": data.fingerprint()},
    }
    about = {"model": name, "data": data.name, "source": source}
    console = Console(stderr=True, quiet=quiet, highlight=False)

    with Run.claim(folder, settings, about) as run:
        history = run.history
        run.export_history(history)
        if len(history) == recipe.epochs:
            return run
        model = ResNet(spec, rngs=nnx.Rngs(recipe.seed))
        optimizer = make_optimizer(recipe, steps * recipe.epochs)
        if history:
            console.print(Text(f"{name}: resuming after epoch {len(history)}"))
            state = run.restore(initial_state(model, optimizer), len(history))
        else:
            enough = 1 + min(9_999, 2**24 // (height * width))
            model.standardize.fit(data.images[training_rows[:enough]])
            state = initial_state(model, optimizer)
        step_for = functools.cache(functools.partial(make_step, model, optimizer))
        held_out = data.take(validation_rows)

        for epoch in range(len(history) + 1, recipe.epochs + 1):
            started, title = time.perf_counter(), f"{name} epoch {epoch}/{recipe.epochs}"
            order = epoch_batches(training_rows, recipe.batch_size, recipe.seed, epoch)
            bar = progress_bar(title, quiet=quiet)(order)
            batches = ((data.images[rows], labels[rows]) for rows in bar)
            state, metrics = train_epoch(step_for(recipe.at_epoch(epoch)), state, batches)
            metrics |= validate(with_state(model, state), held_out, recipe)
            history.append({"epoch": epoch, **metrics, "seconds": time.perf_counter() - started})
            run.save(state, history)
            console.print(Text(f"{title}: {_describe(history[-1])}"), soft_wrap=True)
        return run


def epoch_batches(rows: np.ndarray, size: int, seed: int, epoch: int) -> np.ndarray:
    """Shuffles the rows into whole batches, `(steps, size)`."""
    order = np.random.default_rng([seed, epoch]).permutation(rows)
    return order[: len(order) // size * size].reshape(-1, size)


def train_epoch(step: Step, state: State, batches: Iterable[tuple]) -> tuple[State, dict]:
    """Takes a step on each `(images, labels)`, and returns the state and the mean metrics."""
    metrics: list[dict[str, jax.Array]] = []
    for images, labels in batches:
        state, latest = step(state, images, labels)
        # Waiting for the step before keeps the device busy and the progress bar truthful.
        if metrics:
            _check_loss(metrics[-1]["loss"])
        metrics.append(latest)
    _check_loss(metrics[-1]["loss"])
    means = {name: np.mean(jax.device_get([m[name] for m in metrics])) for name in metrics[0]}
    return state, {f"train_{name}": float(value) for name, value in means.items()}


def _check_loss(loss: jax.Array) -> None:
    if not math.isfinite(loss):
        raise ValueError(
            f"The loss became {float(loss)}; the last checkpoint is intact. "
            "Train in a new folder with a lower learning_rate."
        )


def _describe(metrics: dict) -> str:
    return (
        f"loss {metrics['train_loss']:.3f}, validation error {metrics['validation_error']:.1%}, "
        f"Δ1 {metrics['validation_delta1']['value']:.1%}, {metrics['seconds']:.0f} s"
    )
