"""Batch norm, held at the statistics of one batch."""

import functools
from typing import Any

import jax
from flax import nnx

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.tracing import evaluating


def batch_norms(model: nnx.Module) -> list[nnx.BatchNorm]:
    """Lists a model's batch norm layers."""
    return [layer for _, layer in nnx.iter_modules(model) if isinstance(layer, nnx.BatchNorm)]


def with_batch_statistics(model: nnx.Module, images: jax.Array) -> Any:
    """Returns a copy in evaluation mode that normalises every input as training does `images`.

    This is the model to penalise during training. Its examples do not affect one another, and its
    statistics still follow the weights. With running averages instead, a penalty would shrink the
    weights before each batch norm, which the next averages would undo.
    """
    model = evaluating(model)
    kinds = [(norm, type(norm)) for norm in batch_norms(model)]
    if kinds:
        for norm, kind in kinds:
            object.__setattr__(norm, "__class__", _recording(kind))
        model(images)  # type: ignore[operator]
        for norm, kind in kinds:
            object.__setattr__(norm, "__class__", kind)
    return model


@functools.cache
def _recording(kind: Any) -> type:
    """Flax's own update of the statistics would stop their gradient."""

    def call(norm: Any, x: jax.Array, *args: Any, **options: Any) -> jax.Array:
        wide = x.astype(working_dtype(x.dtype))
        axes = [axis for axis in range(x.ndim) if axis != norm.axis % x.ndim]
        norm.mean[...], norm.var[...] = wide.mean(axes), wide.var(axes)
        return kind.__call__(norm, x, *args, **options)

    return type(kind.__name__, (kind,), {"__call__": call})
