"""Watching what the layers of an NNX model take and return."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from gaussjax.ops.tracing import nnx_if_module


class Call(NamedTuple):
    """One call of a layer that calls no other."""

    path: str
    layer: Any
    input: Any
    output: Any


def layer_calls(model: Any, images: jax.Array) -> tuple[Any, list[Call]]:
    """Runs a copy of the model, and returns its output and its innermost calls, in order."""
    nnx, calls = nnx_if_module(model), list[Call]()
    model = nnx.clone(model)
    modules, trace = list(nnx.iter_modules(model)), nnx.tracers.current_jax_trace()
    paths = {id(layer): ".".join(map(str, path)) for path, layer in modules}

    def watched(method: Callable) -> Callable:
        def call(layer: Any, *args: Any, **options: Any) -> Any:
            before = len(calls)
            output = method(layer, *args, **options)
            # What runs inside the model's own transforms, such as `nnx.jit`, must stay there.
            if len(calls) == before and args and nnx.tracers.current_jax_trace() == trace:
                first = output[0] if isinstance(output, list | tuple) else output
                calls.append(Call(paths.get(id(layer), ""), layer, args[0], first))
            return output

        return call

    @functools.cache
    def watching(kind: Any) -> type:
        names = [name for name in ("__call__", "together") if name in dir(kind)]
        return type(kind.__name__, (kind,), {n: watched(getattr(kind, n)) for n in names})

    for path, layer in modules:
        for name, pool in list(vars(layer).items()):
            if isinstance(pool, functools.partial) and pool.func in (nnx.max_pool, nnx.avg_pool):
                paths[id(pool)] = ".".join(map(str, (*path, name)))
                vars(layer)[name] = functools.partial(watched(operator.call), pool)
        if callable(layer):
            object.__setattr__(layer, "__class__", watching(layer.__class__))
    return model(images), calls


def logits_and_features(predict: Any, images: jax.Array) -> tuple[Any, Any]:
    """Returns the logits, and the features or `None`.

    An NNX model's features are the input of its last linear layer. Any `predict` may return its
    own, as `(logits, features)`.
    """
    nnx = nnx_if_module(predict)
    output, calls = layer_calls(predict, images) if nnx else (predict(images), [])
    if isinstance(output, tuple | list) and len(output) == 2:
        return output[0], output[1]
    inputs = [call.input for call in calls if isinstance(call.layer, nnx.Linear)]
    return output, inputs[-1] if inputs else None
