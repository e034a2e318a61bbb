"""Penalties on the gradient with respect to the input."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import whole_number
from gaussjax.ops.augment import random_tangent
from gaussjax.ops.tracing import Predict, held
from gaussjax.penalties.classes import MAX_CLASSES, Problem, pose


def gradient_norm(
    predict: Predict,
    images: ArrayLike,
    *,
    key: jax.Array | None = None,
    max_classes: int = MAX_CLASSES,
    per_class: bool = False,
) -> jax.Array:
    """Returns ‖∇f‖² = Σ_k max_i ‖∇f_k(x_i)‖², unweighted. It needs no labels.

    Each class's worst example is found first and then held, so only those are differentiated.

    Args:
        predict: Maps a batch to logits, each example apart from the others. An NNX module is run
            in evaluation mode, as a copy.
        images: Any floating `(batch, ...)`, such as images or sequences.
        key: With more than `max_classes` classes, draws that many, for an unbiased estimate.
            Without a key all are used, in bounded memory.
        max_classes: See `key`.
        per_class: Return the terms instead of their sum.

    >>> weights = jnp.array([[3.0, 1.0], [4.0, 0.0]])
    >>> float(gradient_norm(lambda x: x @ weights, jnp.ones((5, 2))))
    26.0
    """
    problem = pose(predict, images, key, max_classes)
    return _worst(problem, lambda slope, _: jnp.vdot(slope, slope), None, per_class)


def tangent(
    key: jax.Array,
    predict: Predict,
    images: ArrayLike,
    *,
    count: int = 30,
    draw: Callable[[jax.Array, jax.Array], jax.Array] = random_tangent,
    max_classes: int = MAX_CLASSES,
    per_class: bool = False,
) -> jax.Array:
    """Returns ‖D_τ f‖² = Σ_k max_i Σ_j ⟨∇f_k(x_i), t_ij⟩², unweighted.

    The `count` tangents t_ij come from `draw(key, images)`: by default, those of smooth random
    deformations. The rest is as in `gradient_norm`.
    """
    class_key, draw_key = jax.random.split(key)
    problem = pose(predict, images, class_key, max_classes)
    keys = jax.random.split(draw_key, whole_number("count", count, minimum=1))
    tangents = jax.vmap(draw, (0, None), 1)(keys, problem.images)

    def size(slope: jax.Array, directions: jax.Array) -> jax.Array:
        return jnp.square(directions.reshape(count, -1) @ slope.ravel()).sum()

    return _worst(problem, size, tangents, per_class)


def _worst(problem: Problem, size: Callable, extras: Any, per_class: bool) -> jax.Array:
    """Sums over classes the largest `size(∇f_k(x_i), extras[i])`."""

    def search() -> jax.Array:
        _, slope = problem.slopes()
        return jax.lax.map(lambda k: jax.vmap(size)(slope(k), extras).argmax(), problem.classes)

    def term(k: jax.Array, x: jax.Array, extra: Any) -> jax.Array:
        return size(jax.grad(lambda x: problem.predict(x[None])[0, k])(x), extra)

    # Unlike indexing, a masked sum works however the user has sharded the batch.
    chosen = jax.nn.one_hot(held(search), len(problem.images), dtype=bool)

    def pick(values: jax.Array) -> jax.Array:
        mask = chosen.reshape(*chosen.shape, *[1] * (values.ndim - 1))
        return jnp.where(mask, values[None], 0).sum(1)

    winners = jax.tree.map(pick, (problem.images, extras))
    return problem.total(term, winners, per_class)
