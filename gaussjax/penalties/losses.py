"""The two regularizers that use labels: grad-ℓ2 and adversarial training."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops import attacks
from gaussjax.ops.arguments import check_choice
from gaussjax.ops.tracing import Predict, held
from gaussjax.penalties.classes import pose

_LINF_STEP = 0.01


def loss_gradient_norm(predict: Predict, images: ArrayLike, labels: ArrayLike) -> jax.Array:
    """Returns grad-ℓ2, the mean over examples of ‖∇ₓ cross-entropy‖², unweighted.

    `predict` and `images` are as in `gradient_norm`. `labels` are classes.
    """
    return logits_and_loss_gradient_norm(predict, images, labels)[1]


def logits_and_loss_gradient_norm(
    predict: Predict, images: ArrayLike, labels: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """Returns the logits too, so that the loss and the penalty share their passes."""
    problem = pose(predict, images)
    logits, pull = jax.vjp(problem.predict, problem.images)
    (slopes,) = pull(
        jax.nn.softmax(logits) - jax.nn.one_hot(_checked(labels, logits), logits.shape[1])
    )
    return logits, jnp.square(slopes).sum() / len(logits)


def adversarial_examples(
    predict: Predict,
    images: ArrayLike,
    labels: ArrayLike,
    *,
    epsilon: ArrayLike,
    norm: attacks.Norm = "l2",
    steps: int = 5,
    key: jax.Array | None = None,
) -> jax.Array:
    """Returns the batch for PGD training, as a constant. It replaces the clean one in the loss.

    This is the short search of `gaussjax.pgd`'s objective that the talk trains with: even steps,
    no clipping, and the last iterate.

    Args:
        predict: As in `gradient_norm`.
        images: Any floating `(batch, ...)`.
        labels: The classes to move away from.
        epsilon: The radius, in the units of the input.
        norm: `l2` takes steps of 1.5 ε / steps. `linf` takes steps of 0.01, or of that length if
            it is longer, so that the edge of the ball is always within reach.
        steps: Number of gradients.
        key: For `linf`, draws a uniform start. Otherwise the search starts at the images.
    """
    check_choice("norm", norm, ("l2", "linf"))
    problem = pose(predict, images)
    start, lengths = problem.images, attacks.even_steps(epsilon, steps)
    labels = _checked(labels, jax.eval_shape(problem.predict, start))
    if norm == "linf":
        lengths = jnp.maximum(lengths, _LINF_STEP)
        if key is not None:
            start += epsilon * jax.random.uniform(key, start.shape, start.dtype, -1, 1)

    def objective(x: jax.Array) -> jax.Array:
        return attacks.log_odds(problem.predict(x), labels)[0]

    return held(lambda: attacks.ascend(objective, problem.images, start, lengths, epsilon, norm))


def _checked(labels: ArrayLike, logits: jax.Array) -> jax.Array:
    labels = jnp.asarray(labels)
    is_class = jnp.issubdtype(labels.dtype, jnp.integer)
    if labels.shape != logits.shape[:1] or not is_class or logits.shape[1] < 2:
        raise ValueError(
            f"The labels are {labels.dtype}{labels.shape} and the logits {logits.shape}; use one "
            "integer class for each example, and a logit for each of 2 or more classes."
        )
    return labels
