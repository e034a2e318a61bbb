"""The loss of one batch: augmentation, the cross-entropy, and the penalties."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from gaussjax import models, penalties, spectral
from gaussjax.nn import with_batch_statistics
from gaussjax.ops import augment, devices
from gaussjax.ops.tracing import evaluating
from gaussjax.ops.warps import random_shift
from gaussjax.train.recipe import Recipe

_DEFORMED_EXAMPLES = 32
# A use keeps its place here, or a resumed run would draw other numbers.
_KEYS = ("shift", "drift", "crop", "flip", "deform", "substitute", "classes", "versions", "pgd")
Keys = dict[str, jax.Array]


def objective(
    key: jax.Array, model: Any, images: jax.Array, labels: jax.Array, recipe: Recipe
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """Returns the loss and its metrics. The model's batch statistics see the batch once."""
    keys = dict(zip(_KEYS, jax.random.split(key, len(_KEYS)), strict=True))
    images = images / 255 if images.dtype == jnp.uint8 else images
    clean = _augmented(keys, images, recipe)
    classes = labels.argmax(-1) if labels.ndim == 2 else labels
    is_frozen = recipe.freeze_batch_norm or not recipe.probes_the_model
    steady = evaluating(model) if is_frozen else with_batch_statistics(model, clean)
    terms = list(_norm_penalties(keys, steady, images, clean, recipe))
    batch = clean
    if recipe.pgd_radius:
        options: dict = {"epsilon": recipe.pgd_radius, "norm": recipe.pgd_norm, "key": keys["pgd"]}
        batch = penalties.adversarial_examples(steady, clean, classes, **options)
    if recipe.shift_penalty:
        logits, drift = penalties.logits_and_shift_drift(keys["drift"], model, batch)
        terms.append(recipe.shift_penalty * drift)
    else:
        logits = model(batch)
    if recipe.loss_gradient_penalty:
        shared, size = penalties.logits_and_loss_gradient_norm(steady, clean, classes)
        terms.append(recipe.loss_gradient_penalty * size)
        if batch is clean and not recipe.shift_penalty:
            logits = shared  # equal, and one backward pass then serves both

    targets = labels if labels.ndim == 2 else jax.nn.one_hot(labels, logits.shape[-1])
    penalty = sum(terms, jnp.zeros(()))
    loss = optax.softmax_cross_entropy(logits, targets).mean() + penalty
    return loss, {"loss": loss, "penalty": penalty, "error": (logits.argmax(-1) != classes).mean()}


def _augmented(keys: Keys, images: jax.Array, recipe: Recipe) -> jax.Array:
    if recipe.deform:
        images = augment.random_deformation(keys["deform"], images, strength=recipe.deform)
    if recipe.shift_augmentation:
        images = random_shift(keys["shift"], images, radius=recipe.shift_augmentation)
    if recipe.crop_padding:
        images = random_shift(keys["crop"], images, radius=recipe.crop_padding, mode="constant")
    if recipe.flip:
        images = augment.random_flip(keys["flip"], images)
    if recipe.substitution:
        images = augment.random_substitution(keys["substitute"], images, rate=recipe.substitution)
    return images


def _norm_penalties(
    keys: Keys, model: Any, originals: jax.Array, images: jax.Array, recipe: Recipe
) -> Iterator[jax.Array]:
    """Yields the weighted penalties that need no labels."""
    if recipe.gradient_penalty:
        yield recipe.gradient_penalty * penalties.gradient_norm(model, images, key=keys["classes"])
    if epsilon := recipe.adversarial_radius:
        options: dict = {"key": keys["classes"], "candidates": recipe.candidates}
        yield penalties.adversarial(model, images, epsilon=epsilon, **options)
    few = devices.split(originals[:_DEFORMED_EXAMPLES])
    if recipe.deformation_penalty:
        yield recipe.deformation_penalty * penalties.deformation(keys["versions"], model, few)
    if recipe.tangent_penalty:
        yield recipe.tangent_penalty * penalties.tangent(keys["versions"], model, few)
    if recipe.spectral_penalty:
        params, layers = nnx.state(model, nnx.Param), models.linear_layers(model, images)
        size = spectral.penalty(params, layers=layers, norm=recipe.spectral_norm)
        yield recipe.spectral_penalty * size
