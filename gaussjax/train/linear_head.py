"""Fitting a linear classifier to fixed features."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.linalg import solve_triangular

_CURVATURE = 0.03  # about that of the cross-entropy in a logit, near a fit
_ITERATIONS, _PENALTIES = 30, 12
MAX_FEATURES = 2**14  # their second moments then take a gigabyte
Labelled = tuple[np.ndarray, np.ndarray]


def fit_head(training: Labelled, validation: Labelled, classes: int) -> tuple[jax.Array, jax.Array]:
    """Returns the kernel and bias of logistic regression, by L-BFGS, on features of length 1.

    The ℓ2 penalty falls threefold at a time, for as long as the validation loss does. The
    training features are centred in place.
    """
    features, labels = training
    centre = features.mean(0, dtype=np.float64).astype(np.float32)
    features -= centre
    data = jax.device_put((features, labels))
    moments = jnp.einsum("ni,nj->ij", data[0], data[0], precision="highest") / len(features)
    held_out = jax.device_put((validation[0] - centre, validation[1]))
    head, best = (jnp.zeros((len(centre), classes)), jnp.zeros(classes)), np.inf
    for penalty in 0.3 / len(features) / 3.0 ** np.arange(_PENALTIES):
        trial = _minimise(head, data, moments, penalty)
        if not (loss := _loss(trial, *held_out)) < best:
            break
        head, best = trial, loss
    return head[0], head[1] - jnp.asarray(centre) @ head[0]


@jax.jit
def _loss(head: tuple, features: jax.Array, labels: jax.Array) -> jax.Array:
    logits = features @ head[0] + head[1][None]
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


@jax.jit
def _minimise(start: tuple, data: tuple, moments: jax.Array, penalty: float) -> tuple:
    # In coordinates that undo the features' correlations, a few dozen iterations are enough.
    ridge = penalty + 1e-6 * _CURVATURE * moments.trace() / len(moments)
    root = jnp.linalg.cholesky(_CURVATURE * moments + ridge * jnp.eye(len(moments)))

    def head_of(point: tuple) -> tuple:
        change = solve_triangular(root, point[0], trans="T", lower=True)
        return start[0] + change, start[1] + point[1] / _CURVATURE**0.5

    def objective(point: tuple) -> jax.Array:
        head = head_of(point)
        return _loss(head, *data) + penalty / 2 * jnp.square(head[0]).sum()

    solver, evaluate = optax.lbfgs(), optax.value_and_grad_from_state(objective)

    def advance(_: int, carry: tuple) -> tuple:
        point, state = carry
        value, grad = evaluate(point, state=state)
        step, state = solver.update(grad, state, point, value=value, grad=grad, value_fn=objective)
        return optax.apply_updates(point, step), state

    origin = jax.tree.map(jnp.zeros_like, start)
    return head_of(jax.lax.fori_loop(0, _ITERATIONS, advance, (origin, solver.init(origin)))[0])
