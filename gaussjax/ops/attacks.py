"""The worst small change to each input, by projected gradient ascent."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, check_choice, whole_number

Norm = Literal["l2", "linf"]


def pgd(
    predict: Callable[[jax.Array], jax.Array],
    images: ArrayLike,
    labels: ArrayLike,
    *,
    epsilon: ArrayLike,
    norm: Norm = "l2",
    steps: int = 20,
    bounds: tuple[float, float] = (0.0, 1.0),
) -> jax.Array:
    """Returns, for each image, the point within `epsilon` that is most wrongly classified.

    Each image climbs its own log-odds against the label. That has the direction of the
    cross-entropy's gradient, but does not vanish for a confident model. Steps start at the image,
    with length 2 · epsilon, and shrink along a cosine. The iterate with the worst margin is kept.

    Args:
        predict: Maps a batch to logits, each image apart from the others.
        images: Shape `(batch, ...)`, within `bounds`.
        labels: The classes to move away from.
        epsilon: The radius, in the units of the pixels. May be traced.
        norm: `l2` or `linf`, over a whole image.
        steps: Number of gradients.
        bounds: The valid range of a pixel.

    >>> logits = lambda x: jnp.concatenate([x, 1 - x], axis=1)
    >>> pgd(logits, jnp.array([[0.75]]), jnp.array([0]), epsilon=0.5).tolist()
    [[0.25]]
    """
    images, labels = as_floats(images), jnp.asarray(labels)
    check_choice("norm", norm, ("l2", "linf"))
    whole_number("steps", steps, minimum=1)

    def objective(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        logits = predict(x)
        is_label = jax.nn.one_hot(labels, logits.shape[1], dtype=bool)
        rivals = jnp.where(is_label, -jnp.inf, logits)
        own = jnp.where(is_label, logits, 0).sum(1)
        return (jax.nn.logsumexp(rivals, 1) - own).sum(), (rivals.max(1) - own).astype(jnp.float32)

    def better(best: tuple, x: jax.Array, margin: jax.Array) -> tuple:
        wins = margin > best[1]
        return jax.vmap(jnp.where)(wins, x, best[0]), jnp.where(wins, margin, best[1])

    def climb(carry: tuple, share: jax.Array) -> tuple[tuple, None]:
        x, best = carry
        gradient, margin = jax.grad(objective, has_aux=True)(x)
        # A pixel held at its limit would otherwise use up part of the step.
        blocked = jnp.where(gradient > 0, x >= bounds[1], x <= bounds[0])
        change = x - images + share * epsilon * _steepest(jnp.where(blocked, 0, gradient), norm)
        moved = (images + _project(change, epsilon, norm)).clip(*bounds)
        return (moved.astype(x.dtype), better(best, x, margin)), None

    start = images, (images, jnp.full(len(images), -jnp.inf, jnp.float32))
    (last, best), _ = jax.lax.scan(climb, start, 1 + jnp.cos(jnp.pi * jnp.arange(steps) / steps))
    return better(best, last, objective(last)[1])[0]


def _lengths(x: jax.Array) -> jax.Array:
    return jnp.sqrt((x**2).sum(range(1, x.ndim), keepdims=True))


def _steepest(gradient: jax.Array, norm: Norm) -> jax.Array:
    if norm == "linf":
        return jnp.sign(gradient)
    return gradient / jnp.maximum(_lengths(gradient), 1e-30)


def _project(change: jax.Array, epsilon: ArrayLike, norm: Norm) -> jax.Array:
    if norm == "linf":
        return change.clip(-jnp.asarray(epsilon), epsilon)
    return change * jnp.minimum(1, epsilon / jnp.maximum(_lengths(change), 1e-30))
