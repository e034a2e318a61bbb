"""Calling a user's `predict` inside a transformation, without changing or differentiating it."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from gaussjax.ops.plans.loops import channels_last

Predict = Callable[[jax.Array], jax.Array]


def nnx_if_module(predict: Any) -> Any:
    """Returns `flax.nnx` if `predict` is one of its modules, and otherwise `None`."""
    # Whoever holds an NNX module has imported Flax; nobody else should have to.
    nnx = sys.modules.get("flax.nnx")
    return nnx if nnx is not None and isinstance(predict, nnx.Module) else None


def evaluating(predict: Any) -> Any:
    """Returns a copy of an NNX module in evaluation mode, or any other function as it is."""
    if nnx := nnx_if_module(predict):
        predict = nnx.clone(predict)
        predict.eval()
    return predict


class TrainingModeError(ValueError):
    """A function closes over a model that updates its own state."""


@contextlib.contextmanager
def refusing_updates() -> Iterator[None]:
    """Explains what Flax raises when a traced function changes a model from outside it."""
    try:
        yield
    except getattr(sys.modules.get("flax.errors"), "TraceContextError", ()) as error:
        raise TrainingModeError(
            "predict changes a model's state, so the model is probably in training mode; "
            "call model.eval() first, or pass the model itself."
        ) from error


def held(search: Callable[[], Any]) -> Any:
    """Returns `search()` as a constant.

    Unlike `stop_gradient` on the result, this also cuts off the weights that `search` closes
    over, so that no derivative of the search is ever built. On a CPU, its convolutions are
    rearranged so that they stay fast inside loops.
    """
    with refusing_updates():
        traced, shapes = jax.make_jaxpr(search, return_shape=True)()
    program = channels_last(traced.jaxpr) if jax.default_backend() == "cpu" else traced.jaxpr
    outputs = jaxpr_as_fun(ClosedJaxpr(program, jax.lax.stop_gradient(traced.consts)))()
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)
