"""Compiling a user's `predict` once, without freezing its weights into the program."""

import collections
import functools
import hashlib
import sys
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

Predict = Callable[[jax.Array], jax.Array]
Pass = Callable[[Predict, jax.Array], Any]

_MAX_PROGRAMS = 16
_programs: collections.OrderedDict[bytes, jax.stages.Compiled] = collections.OrderedDict()


def compile_pass(run: Pass, predict: Predict, batch: jax.ShapeDtypeStruct) -> Callable[..., Any]:
    """Returns a compiled `batch -> run(predict, batch)`, with the weights as they are now.

    An NNX module is run in evaluation mode, as a copy.
    """
    # Whoever holds an NNX module has imported Flax; nobody else should have to.
    nnx = sys.modules.get("flax.nnx")
    if nnx is not None and isinstance(predict, nnx.Module):
        model = nnx.clone(predict)
        model.eval()
        graph, state = nnx.split(model)
        weights, structure = jax.tree.flatten(state)
        return functools.partial(_module_program(run, graph, structure), weights)
    mutation: Any = getattr(sys.modules.get("flax.errors"), "TraceContextError", ())
    try:
        return _compile_function(functools.partial(run, predict), batch)
    except mutation as error:
        raise ValueError(
            "predict changes a model's state, so the model is probably in training mode; "
            "call model.eval() first, or pass the model itself."
        ) from error


@functools.lru_cache(_MAX_PROGRAMS)
def _module_program(run: Pass, graph: Any, structure: Any) -> Callable[..., Any]:
    """Takes the weights as a flat list, so that no batch pays for walking the module."""

    def with_weights(weights: list[jax.Array], batch: jax.Array) -> Any:
        state = jax.tree.unflatten(structure, weights)
        return run(sys.modules["flax.nnx"].merge(graph, state, copy=True), batch)

    return jax.jit(with_weights)


def _compile_function(function: Callable[..., Any], batch: jax.ShapeDtypeStruct) -> Callable:
    """Traces afresh, as only that shows what a closure holds now, but reuses an equal program."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(batch)

    def with_weights(weights: list[jax.Array], batch: jax.Array) -> Any:
        outputs = jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, weights))(batch)
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    weights = jax.device_put(traced.consts)
    lowered = jax.jit(with_weights, keep_unused=True).lower(weights, batch)
    text = lowered.as_text()
    if "callback" in text:  # the text does not say which Python function is called
        return functools.partial(lowered.compile(), weights)
    placement = [weight.sharding for weight in weights]
    key = hashlib.sha256(f"{text}{placement}".encode()).digest()
    _programs[key] = _programs.pop(key) if key in _programs else lowered.compile()
    if len(_programs) > _MAX_PROGRAMS:
        _programs.popitem(last=False)
    return functools.partial(_programs[key], weights)
