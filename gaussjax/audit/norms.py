"""Lower bounds on each logit's RKHS norm, and so on its Lipschitz constant."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gaussjax import penalties
from gaussjax.audit.batches import batch_spec, only_logits, padded
from gaussjax.audit.compiling import Predict, compile_pass
from gaussjax.ops.norms import example_norms

_DRAWS = 8


def lower_bounds(
    predict: Predict, images: Any, classes: Any, *, epsilon: float = 0.1, seed: int = 0
) -> dict[str, np.ndarray]:
    """Returns the largest of four measures over the images, for each of `classes`.

    `gradient` is ‖∇f‖ and `adversarial` is ‖f‖_δ / ε; neither can exceed a Lipschitz bound.
    `deformation` is ‖f‖_τ and `tangent` is ‖D_τ f‖, over 8 random fields; these depend on the
    fields' size.
    """
    spec = batch_spec(images, None, views=4)
    run = compile_pass(_Bounds(tuple(np.ravel(classes).tolist()), epsilon, seed), predict, spec)
    starts = range(0, len(images), spec.shape[0])
    found = jax.device_get([run(padded(images, i, spec.shape[0], spec.dtype)) for i in starts])
    return jax.tree.map(lambda *batches: np.sqrt(np.max(batches, axis=0)), *found)


def margin_bound(norm: float, images: Any, margin: float, count: int) -> float:
    """Returns the talk's ‖f‖ R / (γ √N), with R the largest ‖x‖ among the images.

    Up to a constant, it bounds how far the test error can exceed the share of the N training
    examples whose margin is under γ. A value above 1 says nothing.
    """
    reach = float(example_norms(jnp.asarray(images[:])).max())
    return norm * reach / (margin * math.sqrt(count)) if margin > 0 else math.inf


@dataclasses.dataclass(frozen=True)
class _Bounds:
    """Equal instances share a compiled program."""

    classes: tuple[int, ...]
    epsilon: float
    seed: int

    def __call__(self, predict: Predict, batch: jax.Array) -> dict[str, jax.Array]:
        def chosen(x: jax.Array) -> jax.Array:
            return only_logits(predict(x))[:, np.array(self.classes)]

        key = jax.random.key(self.seed)
        drawn: dict = {"count": _DRAWS, "max_classes": len(self.classes), "per_class": True}
        rise = penalties.adversarial(
            chosen, batch, epsilon=self.epsilon, candidates=2, per_class=True
        )
        return {
            "gradient": penalties.gradient_norm(chosen, batch, per_class=True),
            "adversarial": rise / self.epsilon**2,
            "deformation": penalties.deformation(key, chosen, batch, **drawn),
            "tangent": penalties.tangent(key, chosen, batch, **drawn),
        }
