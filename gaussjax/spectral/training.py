"""Holding the norms of a model's layers down while it trains."""

from collections.abc import Mapping
from typing import Any, get_args

import jax
import jax.numpy as jnp
import optax

from gaussjax.ops.arguments import check_choice
from gaussjax.spectral.layers import Layer, Norm, named, resolve


def penalty(
    params: Any, *, layers: Mapping[str, Layer] | None = None, norm: Norm = "flattened"
) -> jax.Array:
    """Returns the sum of the layers' squared norms, unweighted.

    Args:
        params: Any tree of parameters.
        layers: What to include, from `gaussjax.models.linear_layers` or `layers_of`. By default,
            each matrix and each 2-D or 3-D kernel.
        norm: `flattened` is the talk's `matrix_norm`. `operator` is `conv_norm`'s upper bound.

    >>> round(float(penalty({"kernel": 3 * jnp.eye(2), "bias": jnp.ones(2)})), 4)
    9.0
    """
    check_choice("norm", norm, get_args(Norm))
    arrays, layers = named(params), resolve(params, layers)
    squares = (layer.norm(arrays[name], arrays, norm) ** 2 for name, layer in layers.items())
    return sum(squares, jnp.zeros(()))


def projection(
    radius: optax.ScalarOrSchedule,
    *,
    layers: Mapping[str, Layer] | None = None,
    norm: Norm = "flattened",
) -> optax.GradientTransformation:
    """Changes each update so that it lands within `radius`, in each layer. Chain it last.

    The flattened norm is projected exactly, by `project`. For the operator norm a convolution is
    rescaled, so that with a radius of at most 1 it is contractive.

    Args:
        radius: A number, or a schedule such as `continuation`.
        layers: As in `penalty`. Other parameters, and the optimiser's state, are left alone.
        norm: As in `penalty`.
    """
    check_choice("norm", norm, get_args(Norm))
    if not callable(radius) and not radius > 0:
        raise ValueError(f"radius is {radius}; use a positive number.")

    def init(params: Any) -> optax.ScaleByScheduleState:
        resolve(params, layers)
        return optax.ScaleByScheduleState(count=jnp.zeros((), jnp.int32))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        if params is None:
            raise ValueError("A projection needs the parameters; pass them to update.")
        limit = radius(state.count) if callable(radius) else radius
        changes, before = named(updates), named(params)
        after = {name: before[name] + change for name, change in changes.items()}
        for name, layer in resolve(params, layers).items():
            changes[name] += layer.project(after[name], after, norm, limit) - after[name]
        updates = jax.tree.unflatten(jax.tree.structure(updates), changes.values())
        return updates, optax.ScaleByScheduleState(count=optax.safe_increment(state.count))

    return optax.GradientTransformation(init, update)


def continuation(radius: float, *, steps_per_epoch: int, decay: float = 2.0) -> optax.Schedule:
    """Returns the talk's schedule: radius · (1 + 4 exp(−epoch / decay)), from epoch 0.

    >>> float(continuation(0.5, steps_per_epoch=8)(7))
    2.5
    """
    if not min(radius, steps_per_epoch, decay) > 0:
        given = f"{radius}, {steps_per_epoch} and {decay}"
        raise ValueError(f"radius, steps_per_epoch and decay are {given}; use positive numbers.")
    return lambda step: radius * (1 + 4 * jnp.exp(-(step // steps_per_epoch) / decay))
