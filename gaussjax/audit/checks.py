"""Refusing inputs and models that would give a wrong figure."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax.typing import ArrayLike


def checked_images(images: Any) -> Any:
    """Returns an array, or the given array-like, which may read its images lazily."""
    images = images if hasattr(images, "shape") else np.asarray(images)
    if len(images.shape) != 4 or 0 in images.shape:
        raise ValueError(
            f"The images have shape {images.shape}; use (count, height, width, channels), "
            "with at least one image."
        )
    return images


def checked_labels(labels: ArrayLike | None, count: int) -> np.ndarray | None:
    """Returns a copy of the labels, if there are any."""
    if labels is None:
        return None
    labels = np.array(labels)
    if labels.shape != (count,) or not np.issubdtype(labels.dtype, np.integer):
        raise ValueError(
            f"The labels have shape {labels.shape} and type {labels.dtype}; "
            f"use one integer class for each of the {count} images."
        )
    return labels


def check_label_range(labels: np.ndarray | None, classes: int) -> None:
    """Refuses labels that the model cannot predict."""
    if labels is not None and not 0 <= labels.min() <= labels.max() < classes:
        raise ValueError(
            f"The labels run from {labels.min()} to {labels.max()}, but the model has {classes} "
            f"classes; use labels from 0 to {classes - 1}."
        )


def check_logits_shape(logits: Any, count: int) -> None:
    """Refuses anything but one row of logits for each image."""
    shape = getattr(logits, "shape", type(logits).__name__)
    if isinstance(shape, str) or len(shape) != 2 or shape[0] != count or shape[1] < 2:
        raise ValueError(
            f"predict returned {shape} for {count} images; it must return logits of shape "
            "(images, classes), for 2 or more classes."
        )


def check_finite(logits: np.ndarray, start: int) -> None:
    """Refuses NaN, in logits whose first row belongs to image `start`."""
    # A masked class may be -inf, so long as the winner is finite; the maximum carries any NaN.
    broken = ~np.isfinite(logits.max(-1)).reshape(len(logits), -1).all(-1)
    if broken.any():
        raise ValueError(
            f"predict returned NaN or infinite logits for image {start + broken.argmax()}; "
            "check that image and the model's weights."
        )


def check_independent(run: Callable, image: np.ndarray, logits: np.ndarray, size: int) -> None:
    """Scores the first image again, last in a different batch, to catch a model in training."""
    probe = np.zeros((size, *image.shape), image.dtype)
    probe[-1] = image
    finite = np.isfinite(logits)
    again, logits = np.asarray(run(probe))[-1][finite], logits[finite]
    # The bound is loose enough for 16-bit arithmetic, and far below the effect of either cause.
    if not np.abs(again - logits).max() <= 0.02 * np.abs(logits).max():
        raise ValueError(
            "An image's logits depend on the rest of its batch, as with batch norm or dropout in "
            "training mode; put the model in evaluation mode."
        )


def label_offset(predictions: np.ndarray, labels: np.ndarray) -> int:
    """Returns ±1 if the labels are clearly the model's classes plus that, and otherwise 0."""
    hits = {offset: int(np.sum(predictions + offset == labels)) for offset in (0, 1, -1)}
    best = max(hits, key=hits.__getitem__)
    # A model that gives every image one class fits some offset by accident.
    is_clear = hits[best] > 3 * hits[0] + 5 and not no_better_than_chance(
        predictions + best, labels
    )
    return best if is_clear else 0


def no_better_than_chance(predictions: np.ndarray, labels: np.ndarray) -> bool:
    """Tells whether shuffling the labels would fit the predictions about as well."""
    counts = np.bincount(labels, minlength=predictions.max() + 1)
    chance = np.where(predictions >= 0, counts[predictions], 0).sum() / len(labels)
    is_varied = bool(np.count_nonzero(counts) > 1)
    return (
        is_varied
        and len(labels) >= 20
        and bool(np.sum(predictions == labels) <= chance + 2 * chance**0.5)
    )
