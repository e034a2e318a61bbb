"""Describing an NNX model's linear layers to `gaussjax.spectral`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from gaussjax.audit.calls import layer_calls
from gaussjax.nn import DenseConv, GaussConv
from gaussjax.ops.basis import filter_bank
from gaussjax.ops.borders import Mode
from gaussjax.ops.tracing import evaluating
from gaussjax.spectral.layers import Arrays, Layer

_BORDERS: dict[str, Mode] = {"CIRCULAR": "wrap", "REFLECT": "mirror"}


def linear_layers(model: nnx.Module, images: Any = None) -> dict[str, Layer]:
    """Describes each `nnx.Linear`, `nnx.Conv` and `GaussConv` of any model, by its kernel's path.

    Operator norms depend on the size of the input, so they need a batch of `images` too. Only its
    shape is read.
    """
    shapes = {} if images is None else input_shapes(model, images)
    layers = {}
    for path, module in nnx.iter_modules(model):
        if isinstance(module, nnx.Linear | nnx.Conv | GaussConv):
            folder = "".join(f"{part}/" for part in path)
            layers[f"{folder}kernel"] = _describe(module, folder, shapes.get(id(module)))
    return layers


def input_shapes(model: nnx.Module, images: Any) -> dict[int, tuple[int, ...]]:
    """Returns the shape that each innermost layer is called on, by the layer's `id`."""
    shapes = {}

    def record(batch: jax.Array) -> None:
        shapes.update({c.path: c.input.shape for c in layer_calls(evaluating(model), batch)[1]})

    jax.eval_shape(record, jax.ShapeDtypeStruct((1, *images.shape[1:]), jnp.float32))
    paths = {".".join(map(str, path)): id(module) for path, module in nnx.iter_modules(model)}
    return {paths[path]: shape for path, shape in shapes.items() if path in paths}


def _describe(module: Any, folder: str, shape: tuple[int, ...] | None) -> Layer:
    if isinstance(module, nnx.Linear):
        return Layer()
    if isinstance(module, GaussConv):
        names = ("order", "ndim", "derivatives", "radius")
        options = {name: getattr(module, name) for name in names}
        basis = functools.partial(_filters, f"{folder}log_sigma", module.initial_sigma, options)
        layer, ndim, spacing = Layer(basis, mode=module.mode), module.ndim, 1
    else:
        mode = module.mode if isinstance(module, DenseConv) else _BORDERS.get(str(module.padding))
        layer, ndim = Layer(mode=mode or "constant"), len(module.kernel_size)
        spacing = np.hstack([module.kernel_dilation or 1, module.input_dilation or 1]).max()
    if shape is None or spacing > 1 or module.feature_group_count > 1:
        return layer
    strides = tuple(np.broadcast_to(module.strides or 1, ndim).tolist())
    return dataclasses.replace(layer, input_size=shape[-1 - ndim : -1], strides=strides)


def _filters(learned: str, sigma: Any, options: dict[str, Any], params: Arrays) -> jax.Array:
    bank = filter_bank(jnp.exp(params[learned]) if learned in params else sigma, **options)
    return jnp.flip(bank, range(1, bank.ndim))
