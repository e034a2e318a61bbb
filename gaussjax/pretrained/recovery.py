"""Winning back what a conversion cost, from unlabelled images."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from gaussjax import models
from gaussjax.audit.checks import checked_images
from gaussjax.audit.compiling import compile_pass
from gaussjax.nn.batch_statistics import batch_norms, with_batch_statistics
from gaussjax.ops import devices
from gaussjax.ops.arguments import whole_number
from gaussjax.train.loop import train_epoch
from gaussjax.train.reading import epoch_batches
from gaussjax.train.recipe import Recipe
from gaussjax.train.step import initial_state, make_optimizer, make_step, with_state

_STATISTICS_PIXELS = 2**23  # about 8,000 CIFAR images, or 170 photos
_FEW_IMAGES = 20_000


def suggested(images: Any) -> tuple[float, Recipe]:
    """Returns a sigma for `antialias`, and a recipe for `recover`, that suit these images.

    A few images cannot repair a strong blur, nor replace statistics that came from many.
    """
    size = 64 if max(images.shape[1:3]) <= 64 else 16
    if len(images) >= _FEW_IMAGES:
        return 1.0, Recipe(1, size, learning_rate=2e-3, shift_penalty=8.0)
    return 0.5, Recipe(1, size, learning_rate=1e-4, shift_penalty=8.0, freeze_batch_norm=True)


def recover(
    model: Any,
    original: Any,
    images: Any,
    recipe: Recipe | None = None,
    *,
    progress: Callable[[np.ndarray], Iterable[np.ndarray]] = iter,
) -> Any:
    """Trains a copy of `model` to give `original`'s probabilities, then re-estimates batch norm.

    Args:
        model: An NNX module, as `antialias` or `project` returns.
        original: The model to imitate, which is left untouched.
        images: Typical inputs, `(count, height, width, channels)`, read a batch at a time.
        recipe: How to train; by default as `suggested` says. It may have no epochs, or freeze
            batch norm.
        progress: Wraps each epoch's batches, as `tqdm` does.

    Returns:
        The copy, in evaluation mode.
    """
    images = checked_images(images)
    recipe = recipe or suggested(images)[1]
    recipe.check(least_epochs=0)
    size = min(recipe.batch_size, len(images))
    optimizer = make_optimizer(recipe, len(images) // size, models.linear_layers(model, images))
    state = devices.copy_to_all(initial_state(model, optimizer))
    step = make_step(model, optimizer, recipe)
    spec = jax.ShapeDtypeStruct((size, *images.shape[1:]), images.dtype)
    teach = compile_pass(_probabilities, original, spec)
    for epoch in range(1, recipe.epochs + 1):
        rows = epoch_batches(np.arange(len(images)), size, recipe.seed, epoch)
        batches = (images[batch] for batch in progress(rows))
        state, _ = train_epoch(step, state, ((batch, teach(batch)) for batch in batches))
    model = with_state(model, state)
    model.eval()
    if recipe.freeze_batch_norm:
        return model
    return reestimate_batch_norm(model, images, batch_size=size)


def reestimate_batch_norm(model: Any, images: Any, *, batch_size: int = 64) -> Any:
    """Returns a copy, in evaluation mode, whose batch statistics are those of `images`.

    Of a large set, a random sample of about 8 million pixels is used.
    """
    images, model = checked_images(images), nnx.clone(model)
    model.eval()
    size = min(whole_number("batch_size", batch_size, minimum=1), len(images))
    wanted = max(_STATISTICS_PIXELS // (size * images.shape[1] * images.shape[2]), 1)
    batches = epoch_batches(np.arange(len(images)), size, 0, 0)[:wanted]
    graph, state = nnx.split(model)

    @jax.jit
    def statistics(state: nnx.State, batch: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
        live = with_batch_statistics(nnx.merge(graph, state), batch)
        return [(norm.mean[...], norm.var[...]) for norm in batch_norms(live)]

    found = [jax.device_get(statistics(state, images[rows])) for rows in batches]
    for norm, pairs in zip(batch_norms(model), zip(*found, strict=True), strict=True):
        means, variances = np.stack(pairs, 1)
        norm.mean[...] = jnp.asarray(means.mean(0))
        norm.var[...] = jnp.asarray(variances.mean(0) + means.var(0))
    return model


def _probabilities(predict: Any, images: jax.Array) -> jax.Array:
    return jax.nn.softmax(predict(images).astype(jnp.float32))
