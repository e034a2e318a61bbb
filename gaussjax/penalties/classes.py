"""What the lower bounds on the RKHS norm share: each class has its own worst example."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import whole_number, working_dtype
from gaussjax.ops.tracing import Predict, evaluating, refusing_updates

MAX_CLASSES = 16
_WINNERS_AT_ONCE = 32


class Problem(NamedTuple):
    """A model, a batch, and the classes to sum over, each of which stands for `weight` classes."""

    predict: Predict
    images: jax.Array
    classes: jax.Array
    weight: float

    def slopes(self) -> tuple[jax.Array, Callable[[jax.Array], jax.Array]]:
        """Returns the logits, and `k -> ∇f_k` at each image. All classes share the forward pass."""
        logits, pull = jax.vjp(self.predict, self.images)
        return logits, lambda k: pull(jnp.zeros_like(logits).at[:, k].set(1))[0]

    def total(self, term: Callable[..., jax.Array], winners: tuple, per_class: bool) -> jax.Array:
        """Sums `term(k, *winner)` over the classes, a few at a time so that memory is bounded."""
        arguments = (self.classes, *winners)
        if len(self.classes) <= _WINNERS_AT_ONCE:
            terms = jax.vmap(term)(*arguments)
        else:
            each = jax.checkpoint(lambda arguments: term(*arguments))
            terms = jax.lax.map(each, arguments, batch_size=_WINNERS_AT_ONCE)
        return terms if per_class else self.weight * terms.sum()


def pose(
    predict: Any, images: ArrayLike, key: jax.Array | None = None, max_classes: int = MAX_CLASSES
) -> Problem:
    """Checks the model, and samples classes if there is a key and they are too many."""
    images, model = jnp.asarray(images), evaluating(predict)
    whole_number("max_classes", max_classes, minimum=1)
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ValueError(f"The batch is {images.dtype}; use floats, such as images / 255.")
    if images.ndim < 2 or not len(images):
        raise ValueError(f"The batch has shape {images.shape}; use (batch, ...), not empty.")

    def logits_of(x: jax.Array) -> jax.Array:
        logits = model(x)
        if getattr(logits, "ndim", 0) not in (1, 2) or len(logits) != len(x):
            raise ValueError(
                f"predict returned {getattr(logits, 'shape', type(logits).__name__)} for "
                f"{len(x)} inputs; it must return logits of shape (batch, classes)."
            )
        return logits.reshape(len(x), -1).astype(working_dtype(logits.dtype))

    with refusing_updates():
        count = jax.eval_shape(logits_of, images).shape[1]
    if key is None or count <= max_classes:
        return Problem(logits_of, images, jnp.arange(count), 1.0)
    chosen = jax.random.choice(key, count, (max_classes,), replace=False)
    return Problem(logits_of, images, chosen, count / max_classes)


def squared_change(predict: Predict) -> Callable[..., jax.Array]:
    """Returns `(k, x, moved) -> (f_k(moved) - f_k(x))²`."""
    return lambda k, x, moved: jnp.diff(predict(jnp.stack([x, moved]))[:, k])[0] ** 2
