"""A penalty on how far the logits move when the image does. It needs no labels."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.borders import Mode
from gaussjax.ops.warps import random_shift


def shift_drift(
    key: jax.Array,
    predict: Callable[[jax.Array], jax.Array],
    images: ArrayLike,
    *,
    radius: int = 1,
    mode: Mode = "nearest",
) -> jax.Array:
    """Returns the mean squared change of the centred logits under one random shift of each image.

        mean over images x and classes k of (g_k(shift(x)) - g_k(x))²,    g = f - mean_k f_k

    Centring removes the one change that cannot alter a prediction. The penalty is unweighted.

    Args:
        key: Draws the shifts, uniformly from all but the zero one.
        predict: Maps a batch of images to `(batch, classes)` logits.
        images: `(batch, *space, channels)`.
        radius: The largest shift along each axis, in pixels.
        mode: The border rule that fills the gap.

    >>> images = jax.random.uniform(jax.random.key(0), (4, 8, 8, 3))
    >>> float(shift_drift(jax.random.key(1), lambda x: x.max((1, 2)), images, mode="wrap"))
    0.0
    """
    return logits_and_shift_drift(key, predict, images, share=1, radius=radius, mode=mode)[1]


def logits_and_shift_drift(
    key: jax.Array,
    predict: Callable[[jax.Array], jax.Array],
    images: ArrayLike,
    *,
    share: float = 0.25,
    radius: int = 1,
    mode: Mode = "nearest",
) -> tuple[jax.Array, jax.Array]:
    """Returns `predict(images)`, and `shift_drift` on the first `share` of them, from one pass.

    This is the form for training. The pass is only `1 + share` times the usual one, and batch
    norm treats an image and its shift alike, so that its statistics add no noise to the penalty.
    """
    if not 0 < share <= 1:
        raise ValueError(f"share is {share}; use a part of the batch, above 0 and up to 1.")
    images = jnp.asarray(images)
    count = math.ceil(share * len(images))
    shifted = random_shift(key, images[:count], radius=radius, mode=mode, include_zero=False)
    logits = predict(jnp.concatenate([images, shifted]))
    if logits.ndim != 2 or len(logits) != len(images) + count:
        raise ValueError(
            f"predict returned shape {logits.shape} for {len(images) + count} images; "
            "it must return logits of shape (images, classes)."
        )
    wide = logits.astype(working_dtype(logits.dtype))
    return logits[: len(images)], _drift(wide[:count], wide[len(images) :])


def _drift(before: jax.Array, after: jax.Array) -> jax.Array:
    return (after - before).var(axis=-1).mean()
