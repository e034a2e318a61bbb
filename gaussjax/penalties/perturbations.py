"""Penalties on how far a logit moves when the input does."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops import attacks
from gaussjax.ops.arguments import whole_number
from gaussjax.ops.augment import random_deformation
from gaussjax.ops.norms import example_norms
from gaussjax.ops.tracing import Predict, held
from gaussjax.penalties.classes import MAX_CLASSES, pose, squared_change


def adversarial(
    predict: Predict,
    images: ArrayLike,
    *,
    epsilon: ArrayLike,
    key: jax.Array | None = None,
    steps: int = 5,
    candidates: int | None = None,
    max_classes: int = MAX_CLASSES,
    per_class: bool = False,
) -> jax.Array:
    """Returns ‖f‖²_δ = Σ_k [max_{i, ‖δ‖₂ ≤ ε} f_k(x_i + δ) − f_k(x_i)]². It needs no labels.

    It takes no weight: `epsilon` sets its strength. The other arguments are as in `gradient_norm`.

    Args:
        epsilon: The radius, in the units of the input. Perturbed inputs are not clipped.
        steps: Steps of gradient ascent, each 1.5 ε / steps long.
        candidates: Screens the search: for each class, only this many examples climb, those with
            the steepest gradient. 8 is several times faster, and still gives a lower bound.

    >>> weights = jnp.array([[3.0, 1.0], [4.0, 0.0]])
    >>> round(float(adversarial(lambda x: x @ weights, jnp.ones((5, 2)), epsilon=0.5)), 4)
    6.5
    """
    problem = pose(predict, images, key, max_classes)
    images, lengths = problem.images, attacks.even_steps(epsilon, steps)
    kept = len(images) if candidates is None else whole_number("candidates", candidates, minimum=1)

    def climb(k: jax.Array, x: jax.Array, slope: jax.Array, before: jax.Array) -> tuple:
        def objective(x: jax.Array) -> jax.Array:
            return problem.predict(x)[:, k]

        start = attacks.step(x, x, slope, lengths[0], epsilon)
        moved = attacks.ascend(objective, x, start, lengths[1:], epsilon)
        best = (objective(moved) - before).argmax()
        return x[best], moved[best]

    def search() -> tuple:
        logits, slope = problem.slopes()
        if kept >= len(images):
            return jax.lax.map(lambda k: climb(k, images, slope(k), logits[:, k]), problem.classes)

        def screen(k: jax.Array) -> tuple:
            slopes = slope(k)
            _, rows = jax.lax.top_k(example_norms(slopes).ravel(), kept)
            return k, images[rows], slopes[rows], logits[rows, k]

        screened = jax.lax.map(screen, problem.classes)
        together = min(len(images) // kept, len(problem.classes))
        return jax.lax.map(lambda start: climb(*start), screened, batch_size=together)

    return problem.total(squared_change(problem.predict), held(search), per_class)


def deformation(
    key: jax.Array,
    predict: Predict,
    images: ArrayLike,
    *,
    count: int = 31,
    draw: Callable[[jax.Array, jax.Array], jax.Array] = random_deformation,
    max_classes: int = MAX_CLASSES,
    per_class: bool = False,
) -> jax.Array:
    """Returns ‖f‖²_τ = Σ_k max_{i, j} [f_k(version j of x_i) − f_k(x_i)]², unweighted.

    The `count` versions come from `draw(key, images)`: by default, smooth random deformations with
    shifts of a pixel. The rest is as in `gradient_norm`.
    """
    class_key, draw_key = jax.random.split(key)
    problem = pose(predict, images, class_key, max_classes)
    images, classes = problem.images, problem.classes

    def search() -> tuple:
        before = problem.predict(images)[:, classes]

        def better(best: tuple, key: jax.Array) -> tuple[tuple, None]:
            moved = draw(key, images)
            changes = abs(problem.predict(moved)[:, classes] - before)
            rows = changes.argmax(0)
            found = changes.max(0), images[rows], moved[rows]
            wins = found[0] > best[0]
            return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(wins, a, b), found, best), None

        unmoved = jnp.broadcast_to(images[0], (len(classes), *images.shape[1:]))
        keys = jax.random.split(draw_key, whole_number("count", count, minimum=1))
        return jax.lax.scan(better, (jnp.zeros_like(before[0]), unmoved, unmoved), keys)[0][1:]

    return problem.total(squared_change(problem.predict), held(search), per_class)
