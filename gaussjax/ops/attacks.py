"""The worst small change to each input, by projected gradient ascent."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, check_choice, whole_number
from gaussjax.ops.norms import example_norms
from gaussjax.ops.taps import is_traced
from gaussjax.ops.tracing import held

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
    The result is a constant: no gradient flows through it.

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
    if getattr(images, "dtype", None) == np.uint8 and tuple(bounds) == (0, 1):
        raise ValueError("The images are uint8; use floats within bounds, such as images / 255.")
    images, labels = as_floats(images), jnp.asarray(labels)
    check_choice("norm", norm, ("l2", "linf"))
    whole_number("steps", steps, minimum=1)

    def objective(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        odds, margin = log_odds(predict(x), labels)
        return odds.sum(), margin.astype(jnp.float32)

    def better(best: tuple, x: jax.Array, margin: jax.Array) -> tuple:
        wins = margin > best[1]
        return jax.vmap(jnp.where)(wins, x, best[0]), jnp.where(wins, margin, best[1])

    def climb(carry: tuple, share: jax.Array) -> tuple[tuple, None]:
        x, best = carry
        gradient, margin = jax.grad(objective, has_aux=True)(x)
        # A pixel held at its limit would otherwise use up part of the step.
        blocked = jnp.where(gradient > 0, x >= bounds[1], x <= bounds[0])
        moved = step(images, x, jnp.where(blocked, 0, gradient), share * epsilon, epsilon, norm)
        return (moved.clip(*bounds), better(best, x, margin)), None

    def search() -> jax.Array:
        start = (
            images,
            (images, jnp.full_like(example_norms(images).ravel(), -jnp.inf, jnp.float32)),
        )
        shares = 1 + jnp.cos(jnp.pi * jnp.arange(steps) / steps)
        (last, best), _ = jax.lax.scan(climb, start, shares)
        return better(best, last, objective(last)[1])[0]

    return held(search)


def log_odds(logits: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns each example's log-odds against its label, and the best rival's lead over it."""
    is_label = jax.nn.one_hot(labels, logits.shape[1], dtype=bool)
    rivals, own = jnp.where(is_label, -jnp.inf, logits), jnp.where(is_label, logits, 0).sum(1)
    return jax.nn.logsumexp(rivals, 1) - own, rivals.max(1) - own


def even_steps(epsilon: ArrayLike, steps: int) -> jax.Array:
    """Returns the lengths of equal steps that together are 1.5 times the radius."""
    if not is_traced(epsilon) and not 0 <= np.asarray(epsilon) < np.inf:
        raise ValueError(f"epsilon is {epsilon}; use a finite radius, 0 or more.")
    return jnp.full(whole_number("steps", steps, minimum=1), 1.5 * epsilon / steps)


def ascend(
    objective: Callable[[jax.Array], jax.Array],
    centres: jax.Array,
    start: jax.Array,
    step_lengths: jax.Array,
    epsilon: ArrayLike,
    norm: Norm = "l2",
) -> jax.Array:
    """Takes each `step` up an objective that has a value for each example."""

    def climb(x: jax.Array, length: jax.Array) -> tuple[jax.Array, None]:
        gradient = jax.grad(lambda x: objective(x).sum())(x)
        return step(centres, x, gradient, length, epsilon, norm), None

    return jax.lax.scan(climb, start, step_lengths)[0]


def step(
    centres: jax.Array,
    x: jax.Array,
    gradient: jax.Array,
    length: ArrayLike,
    epsilon: ArrayLike,
    norm: Norm = "l2",
) -> jax.Array:
    """Moves each example the steepest way, then back into the ball around its centre."""
    if norm == "linf":
        change = (x - centres + length * jnp.sign(gradient)).clip(-jnp.asarray(epsilon), epsilon)
    else:
        change = x - centres + length * (gradient / jnp.maximum(example_norms(gradient), 1e-30))
        change *= jnp.minimum(1, epsilon / jnp.maximum(example_norms(change), 1e-30))
    return (centres + change).astype(x.dtype)
