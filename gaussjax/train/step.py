"""One step of training, as a pure function of the state."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from gaussjax import spectral
from gaussjax.ops import devices
from gaussjax.train.objective import objective
from gaussjax.train.recipe import Recipe

# "params" are trained, "buffers" are the model's other variables, "optimizer" is Optax's state.
State = dict[str, Any]
Step = Callable[[State, jax.Array, jax.Array], tuple[State, dict[str, jax.Array]]]


def make_optimizer(
    recipe: Recipe, steps_per_epoch: int, layers: Mapping[str, spectral.Layer] | None = None
) -> optax.GradientTransformation:
    """Returns the recipe's optimiser. A spectral projection acts on `layers`."""
    peak, steps = recipe.learning_rate, max(recipe.epochs * steps_per_epoch, 1)
    rate: optax.ScalarOrSchedule = peak
    if recipe.schedule == "one-cycle":
        rate = optax.warmup_cosine_decay_schedule(peak / 25, peak, int(0.3 * steps), steps)
    elif recipe.schedule == "halving":
        stage = recipe.halve_every * steps_per_epoch
        rate = optax.exponential_decay(peak, stage, 0.5, staircase=True)
    elif recipe.optimizer == "sgd":
        rate = optax.constant_schedule(peak)  # a schedule counts the steps, as Adam does itself
    optimizer = optax.adam(rate) if recipe.optimizer == "adam" else optax.sgd(rate, momentum=0.9)
    if recipe.weight_decay:
        optimizer = optax.chain(optax.add_decayed_weights(recipe.weight_decay), optimizer)
    if radius := recipe.spectral_radius:
        limit: optax.ScalarOrSchedule = radius
        if decay := recipe.spectral_decay:
            limit = spectral.continuation(radius, steps_per_epoch=steps_per_epoch, decay=decay)
        projection = spectral.projection(limit, layers=layers, norm=recipe.spectral_norm)
        optimizer = optax.chain(optimizer, projection)
    return optimizer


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
        _, steps_taken = optax.tree.get_all_with_path(state["optimizer"], "count")[0]
        key = jax.random.fold_in(jax.random.key(recipe.seed), steps_taken)
        loss, metrics = objective(key, live, devices.split(images), devices.split(labels), recipe)
        return loss, (model_state(live)["buffers"], metrics)

    def step(state: State, images: jax.Array, labels: jax.Array) -> tuple[State, dict]:
        gradient = jax.grad(loss_of, has_aux=True)
        grads, (buffers, metrics) = gradient(state["params"], state, images, labels)
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        return {"params": params, "buffers": buffers, "optimizer": moments}, metrics

    return jax.jit(step, donate_argnums=0, out_shardings=devices.everywhere())
