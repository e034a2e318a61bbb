"""Compiling a user's `predict` once, without freezing its weights into the program."""

import collections
import functools
import hashlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from gaussjax.ops import devices
from gaussjax.ops.tracing import TrainingModeError, evaluating, nnx_if_module, refusing_updates

Predict = Callable[[Any], Any]
Pass = Callable[[Any, Any], Any]  # (predict, batch) -> results

_MAX_PROGRAMS = 16
_programs: collections.OrderedDict[bytes, jax.stages.Compiled] = collections.OrderedDict()


def compile_pass(run: Pass, predict: Predict, batch: Any) -> Callable[..., Any]:
    """Returns a compiled `batch -> run(predict, batch)`, with the weights as they are now.

    An NNX module is run in evaluation mode, as a copy. A function that JAX cannot trace is called
    on NumPy arrays instead, and nothing is compiled. The batch is shared among all devices.
    """
    if nnx := nnx_if_module(predict):
        graph, state = nnx.split(evaluating(predict))
        weights, structure = jax.tree.flatten(state)
        return functools.partial(
            _module_program(run, graph, structure), devices.copy_to_all(weights)
        )
    trace = jax.make_jaxpr(functools.partial(run, predict), return_shape=True)
    try:
        with refusing_updates():
            traced, shapes = trace(batch)
    except TrainingModeError:
        raise
    except Exception:  # each framework has its own; a real fault recurs on the first batch
        return functools.partial(run, functools.partial(_call_on_host, predict))
    return _compile_traced(traced, shapes, batch)


def _jit(with_weights: Callable) -> Any:
    whole = devices.everywhere()
    return jax.jit(with_weights, in_shardings=(None, whole), out_shardings=whole, keep_unused=True)


def _call_on_host(predict: Predict, images: Any) -> Any:
    if isinstance(images, jax.core.Tracer):
        raise ValueError(
            "JAX cannot trace predict, so it has no gradients; leave PGD and norms out."
        )
    return jax.tree.map(lambda output: jnp.array(np.asarray(output)), predict(np.array(images)))


@functools.lru_cache(_MAX_PROGRAMS)
def _module_program(run: Pass, graph: Any, structure: Any) -> Callable[..., Any]:
    """Takes the weights as a flat list, so that no batch pays for walking the module."""

    def with_weights(weights: list[jax.Array], batch: jax.Array) -> Any:
        state = jax.tree.unflatten(structure, weights)
        model = sys.modules["flax.nnx"].merge(graph, state, copy=True)
        return run(model, devices.split(batch))

    return _jit(with_weights)


def _compile_traced(traced: ClosedJaxpr, shapes: Any, batch: Any) -> Callable:
    """Only a fresh trace shows what a closure holds now, but an equal program can be reused."""

    def with_weights(weights: list[jax.Array], batch: jax.Array) -> Any:
        inputs = jax.tree.leaves(devices.split(batch))
        outputs = jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, weights))(*inputs)
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    weights = devices.copy_to_all(jax.device_put(traced.consts))
    lowered = _jit(with_weights).lower(weights, batch)
    text = lowered.as_text()
    if "callback" in text:  # the text does not say which Python function is called
        return functools.partial(lowered.compile(), weights)
    placement = [weight.sharding for weight in weights]
    key = hashlib.sha256(f"{text}{placement}".encode()).digest()
    _programs[key] = _programs.pop(key) if key in _programs else lowered.compile()
    if len(_programs) > _MAX_PROGRAMS:
        _programs.popitem(last=False)
    return functools.partial(_programs[key], weights)
