"""One step of training, as a pure function of the state."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from gaussjax.ops.warps import random_shift
from gaussjax.penalties import logits_and_shift_drift
from gaussjax.train.recipe import Recipe

# "params" are trained, "buffers" are the model's other variables, "optimizer" is Optax's state.
State = dict[str, Any]
Step = Callable[[State, jax.Array, jax.Array], tuple[State, dict[str, jax.Array]]]


def make_optimizer(recipe: Recipe, steps: int) -> optax.GradientTransformation:
    """Returns Adam, scheduled over `steps` steps."""
    peak = recipe.learning_rate
    if recipe.schedule == "constant":
        return optax.adam(peak)
    rise = int(0.3 * steps)
    return optax.adam(optax.warmup_cosine_decay_schedule(peak / 25, peak, rise, steps))


def model_state(model: nnx.Module) -> State:
    """Returns the model's variables as plain dictionaries of arrays."""
    params, buffers = nnx.state(model, nnx.Param, ...)
    return {"params": nnx.to_pure_dict(params), "buffers": nnx.to_pure_dict(buffers)}


def initial_state(model: nnx.Module, optimizer: optax.GradientTransformation) -> State:
    """Returns a state that starts from a copy of the model's variables."""
    state = jax.tree.map(jnp.array, model_state(model))
    return state | {"optimizer": optimizer.init(state["params"])}


def with_state(model: nnx.Module, state: State) -> Any:
    """Returns a copy of the model that holds the state's variables."""
    copy = nnx.clone(model)
    nnx.update(copy, state["params"])
    nnx.update(copy, state["buffers"])
    return copy


def make_step(model: nnx.Module, optimizer: optax.GradientTransformation, recipe: Recipe) -> Step:
    """Returns a jitted `(state, images, labels) -> (state, metrics)` that consumes its state.

    The labels are classes, or a row of probabilities for each image.
    """

    def loss_of(params: Any, state: State, images: jax.Array, labels: jax.Array) -> Any:
        live = with_state(model, state | {"params": params})
        (live.eval if recipe.freeze_batch_norm else live.train)()
        steps_taken = state["optimizer"][0].count
        keys = jax.random.split(jax.random.fold_in(jax.random.key(recipe.seed), steps_taken))
        if recipe.shift_augmentation:
            images = random_shift(keys[0], images, radius=recipe.shift_augmentation)
        if recipe.shift_penalty:
            logits, drift = logits_and_shift_drift(keys[1], live, images)
            penalty = recipe.shift_penalty * drift
        else:
            logits, penalty = live(images), jnp.zeros(())
        targets = labels if labels.ndim == 2 else jax.nn.one_hot(labels, logits.shape[-1])
        loss = optax.softmax_cross_entropy(logits, targets).mean() + penalty
        error = (logits.argmax(-1) != targets.argmax(-1)).mean()
        metrics = {"loss": loss, "penalty": penalty, "error": error}
        return loss, (model_state(live)["buffers"], metrics)

    def step(state: State, images: jax.Array, labels: jax.Array) -> tuple[State, dict]:
        gradient = jax.grad(loss_of, has_aux=True)
        grads, (buffers, metrics) = gradient(state["params"], state, images, labels)
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        return {"params": params, "buffers": buffers, "optimizer": moments}, metrics

    return jax.jit(step, donate_argnums=0)
