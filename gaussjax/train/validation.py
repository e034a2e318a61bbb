"""Holding out images, and scoring a model on them."""

import functools
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax.audit.shifts import shift_sensitivity
from gaussjax.data import Dataset
from gaussjax.train.recipe import Recipe


def split_rows(count: int, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training and the validation rows. They are shuffled, as files may be sorted."""
    held_out = max(round(count * recipe.validation_fraction), 1)
    if count - held_out < recipe.batch_size:
        raise ValueError(
            f"{count - held_out} training images do not fill a batch of {recipe.batch_size}; "
            "use more images or a smaller batch_size."
        )
    rows = np.random.default_rng(0).permutation(count)
    return rows[held_out:], rows[:held_out]


def validate(model: nnx.Module, data: Dataset, recipe: Recipe) -> dict[str, Any]:
    """Returns the error on all of `data`, and Δ1 and Δ2 on its first images."""
    model.eval()
    graph, state = nnx.split(model)
    rows = np.arange(-(-len(data) // recipe.batch_size) * recipe.batch_size) % len(data)
    batches = rows.reshape(-1, recipe.batch_size)
    classes = np.concatenate([_classify(graph, state, data.images[batch]) for batch in batches])
    shifts = shift_sensitivity(model, data.images[: recipe.shift_images])
    return {
        "validation_error": float(np.mean(classes[: len(data)] != data.required_labels())),
        **{f"validation_{name}": rate._asdict() for name, rate in shifts.estimates.items()},
    }


@functools.partial(jax.jit, static_argnums=0)
def _classify(graph: nnx.GraphDef, state: nnx.State, images: jax.Array) -> jax.Array:
    return nnx.merge(graph, state)(images).argmax(-1)
