"""Holding out images, and scoring a model on them."""

from typing import Any

import numpy as np
from flax import nnx

from gaussjax.audit.batches import logits_of
from gaussjax.audit.shifts import shift_sensitivity
from gaussjax.data import Dataset
from gaussjax.train.recipe import Recipe


def split_rows(count: int, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training and the validation rows. They are shuffled, as files may be sorted."""
    held_out = max(round(count * recipe.validation_fraction), 1)
    used = count - held_out if recipe.examples is None else recipe.examples
    if used > count - held_out:
        raise ValueError(f"examples is {used}; use at most the {count - held_out} not held out.")
    if used < (recipe.batch_size if recipe.epochs else 1):
        raise ValueError(
            f"{used} training images do not fill a batch of {recipe.batch_size}; "
            "use more images or a smaller batch_size."
        )
    rows = np.random.default_rng(0).permutation(count)
    if recipe.examples is None:
        return rows[held_out:], rows[:held_out]
    return np.random.default_rng(recipe.seed).permutation(rows[held_out:])[:used], rows[:held_out]


def validate(model: nnx.Module, data: Dataset, recipe: Recipe) -> dict[str, Any]:
    """Returns the error on all of `data`, and Δ1 and Δ2 on its first images."""
    classes = logits_of(model, data.images, batch_size=recipe.batch_size).argmax(-1)
    metrics: dict[str, Any] = {
        "validation_error": float(np.mean(classes != data.required_labels()))
    }
    if recipe.shift_images and data.images.ndim == 4:
        shifts = shift_sensitivity(model, data.take(slice(recipe.shift_images)).images)
        metrics |= {f"validation_{name}": rate._asdict() for name, rate in shifts.estimates.items()}
    return metrics
