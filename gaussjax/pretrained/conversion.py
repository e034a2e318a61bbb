"""Changing a trained NNX model's layers. Each function returns a copy."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from gaussjax.models import ResNet
from gaussjax.nn import DenseConv, GaussConv, Subsample
from gaussjax.ops.arguments import per_axis
from gaussjax.ops.basis import filter_bank
from gaussjax.ops.filters import gaussian_filter
from gaussjax.ops.taps import as_sigma


class Smoothed(nnx.Module):
    """A strided linear layer, after a Gaussian.

    That equals smoothing its unstrided output and then subsampling, at a fraction of the cost.
    """

    def __init__(self, layer: Any, sigmas: tuple[float, ...]) -> None:
        self.layer, self.sigmas = layer, sigmas

    def __call__(self, x: jax.Array) -> jax.Array:
        axes = range(x.ndim - 1 - len(self.sigmas), x.ndim - 1)
        return self.layer(gaussian_filter(x, self.sigmas, axes=axes))


class SmoothedPool(nnx.Module):
    """Pools at every position, then subsamples under a Gaussian, on the original pool's grid."""

    def __init__(self, pool: functools.partial, sigma: float) -> None:
        options = _pool_options(pool)
        self.pool, self.window = pool.func, tuple(options["window_shape"])
        self.padding = options["padding"]
        self.subsample = Subsample(strides=options["strides"], ndim=len(self.window), sigma=sigma)
        self.options = tuple((k, v) for k, v in options.items() if k == "count_include_pad")

    def __call__(self, x: jax.Array) -> jax.Array:
        padding, space = self.padding, x.shape[-1 - len(self.window) : -1]
        if isinstance(padding, str):
            padding = jax.lax.padtype_to_pads(space, self.window, self.subsample.strides, padding)
        return self.subsample(self.pool(x, self.window, padding=padding, **dict(self.options)))


class OnSameGrid(nnx.Module):
    """Samples an unstrided layer where a strided `nnx.Conv` with `SAME` padding would."""

    def __init__(self, layer: GaussConv, window: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.layer, self.window, self.strides = layer, window, strides

    def __call__(self, x: jax.Array) -> jax.Array:
        space = x.shape[-1 - len(self.window) : -1]
        pads = jax.lax.padtype_to_pads(space, self.window, self.strides, "SAME")
        trios = zip(self.window, pads, self.strides, strict=True)
        return self.layer(x)[..., *(slice(k // 2 - pad[0], None, s) for k, pad, s in trios), :]


def antialias(model: Any, sigma: float = 0.5) -> Any:
    """Swaps strided convolutions and pools for Gaussian subsampling, and keeps every weight.

    A `ResNet` gets the blur after its activations, where it works best. In any other model the
    layers that change are strided `nnx.Conv`, `GaussConv` and `Subsample`, and pools held as
    `functools.partial(nnx.max_pool, ...)`. A pool that `__call__` calls directly is out of reach.

    Args:
        model: An NNX module.
        sigma: The Gaussian's width at stride 2, in input pixels. It grows with the stride. The
            default is mild; `suggested` gives more where there are images enough to recover.
    """
    as_sigma(sigma)
    if isinstance(model, ResNet):
        if model.spec.subsample == "none":
            raise ValueError("The model never subsamples; there is nothing to antialias.")
        return _rebuilt(model, {}, subsample="gaussian", subsample_sigma=sigma)

    def swap(_: str, layer: Any) -> Any:
        if isinstance(layer, Subsample):
            layer.kind, layer.sigma = "gaussian", sigma * max(layer.strides) / 2
            return layer
        if isinstance(layer, nnx.Conv | GaussConv):
            strides = _strides(layer)
            sigmas = tuple(sigma * stride / 2 * (stride > 1) for stride in strides)
            return Smoothed(layer, sigmas) if max(strides) > 1 else None
        if isinstance(layer, functools.partial) and layer.func in (nnx.max_pool, nnx.avg_pool):
            stride = max(_pool_options(layer)["strides"] or [1])
            return SmoothedPool(layer, sigma * stride / 2) if stride > 1 else None
        return None

    return _swapped(model, swap, "no strided convolution or pool")


def project(model: Any, sigma: float = 0.763) -> tuple[Any, dict[str, float]]:
    """Replaces dense convolutions by the nearest `GaussConv`, in the least-squares sense.

    That is done to a `ResNet`'s 3×3 layers, and elsewhere to each `nnx.Conv` with an odd kernel
    above 1, no dilation, and padding that keeps the size.

    Returns:
        The new model, and for each layer's path the residual ‖K − its projection‖ / ‖K‖.
    """
    residuals: dict[str, float] = {}
    if isinstance(model, ResNet) and model.spec.subsample == "none":
        raise ValueError("Without subsampling, sigma would differ by stage; project its blocks.")

    def swap(path: str, layer: Any) -> Any:
        mode = _border(layer) if isinstance(layer, nnx.Conv) else None
        if mode is None or (isinstance(model, ResNet) and layer.kernel_size != (3, 3)):
            return None
        is_off_grid = layer.padding == "SAME" and max(_strides(layer)) > 1
        new = GaussConv(
            layer.in_features,
            layer.out_features,
            sigma=sigma,
            ndim=len(layer.kernel_size),
            strides=1 if is_off_grid else _strides(layer),
            mode=mode,
            feature_group_count=layer.feature_group_count,
            dtype=layer.dtype,
            rngs=nnx.Rngs(0),
        )
        kernel = layer.kernel[...] * (1 if layer.mask is None else layer.mask)
        weights, residuals[path] = _nearest(np.asarray(kernel, np.float64), sigma)
        new.kernel[...] = jnp.asarray(weights, jnp.float32)
        new.bias = new.bias if layer.bias is None else layer.bias
        return OnSameGrid(new, layer.kernel_size, _strides(layer)) if is_off_grid else new

    converted = _swapped(model, swap, "no dense convolution that a GaussConv can replace")
    if isinstance(model, ResNet):  # its description has to follow, for a run folder to restore it
        state = nnx.to_pure_dict(nnx.state(converted))
        converted = _rebuilt(model, state, gauss="spatial", sigma=sigma)
    return converted, residuals


def _nearest(kernel: np.ndarray, sigma: float) -> tuple[np.ndarray, float]:
    ndim = kernel.ndim - 2
    bank = np.flip(np.asarray(filter_bank(sigma, ndim=ndim), np.float64), tuple(range(1, ndim + 1)))
    excess = (np.array(bank.shape[1:]) - kernel.shape[:ndim]) // 2
    bank = np.pad(bank, [(0, 0), *[(max(-n, 0),) * 2 for n in excess]])
    kernel = np.pad(kernel, [*[(max(n, 0),) * 2 for n in excess], (0, 0), (0, 0)])
    basis, target = bank.reshape(len(bank), -1).T, kernel.reshape(bank[0].size, -1)
    weights = np.linalg.pinv(basis) @ target
    residual = np.linalg.norm(basis @ weights - target) / (np.linalg.norm(target) or 1)
    return weights.reshape(-1, *kernel.shape[-2:]), float(residual)


def _strides(layer: Any) -> tuple[int, ...]:
    ndim = layer.ndim if isinstance(layer, GaussConv) else len(layer.kernel_size)
    return per_axis("strides", layer.strides or 1, ndim)


def _border(conv: nnx.Conv) -> Any:
    """Returns the border rule of a convolution that a `GaussConv` can stand in for, else `None`."""
    sizes = np.array(conv.kernel_size)
    dilations = np.hstack([conv.kernel_dilation or 1, conv.input_dilation or 1])
    if sizes.min() < 3 or not (sizes % 2).all() or dilations.max() > 1:
        return None
    if isinstance(conv, DenseConv):
        return conv.mode
    if isinstance(conv.padding, str):
        return {"SAME": "constant", "CIRCULAR": "wrap", "REFLECT": "mirror"}.get(conv.padding)
    return "constant" if (np.transpose(conv.padding) == sizes // 2).all() else None


def _pool_options(pool: functools.partial) -> dict[str, Any]:
    bound = inspect.signature(pool.func).bind(None, **pool.keywords)
    bound.apply_defaults()
    return bound.arguments


def _swapped(model: Any, swap: Callable[[str, Any], Any], lack: str) -> Any:
    """Returns a copy in which `swap` has replaced each layer for which it returns one."""
    root = nnx.Sequential(copy.deepcopy(model))  # so that the model itself may be such a layer
    done: dict[int, Any] = {}  # a shared layer stays shared

    def visit(path: tuple, value: Any) -> Any:
        """Returns the replacement, or `None`."""
        if type(value) in (list, tuple, dict):
            items = dict(value) if isinstance(value, dict) else dict(enumerate(value))
            found = {key: visit((*path, key), item) for key, item in items.items()}
            found = {key: new for key, new in found.items() if new is not None}
            merged = items | found
            return (
                None
                if not found
                else merged
                if isinstance(value, dict)
                else type(value)(merged.values())
            )
        if id(value) not in done:
            done[id(value)] = value, swap(".".join(map(str, path[2:])), value)
        return done[id(value)][1]

    for path, owner in list(nnx.iter_modules(root)):
        for name, value in list(vars(owner).items()):
            if (new := visit((*path, name), value)) is not None:
                setattr(owner, name, nnx.data(new))
    if all(new is None for _, new in done.values()):
        raise ValueError(f"The model has {lack}; there is nothing to convert.")
    return root.layers[0]


def _rebuilt(model: ResNet, state: dict, **changes: Any) -> ResNet:
    if model.spec.batch_norm and model.stem.norm is None:
        raise ValueError("The model's batch norm is folded away; convert it before folding.")
    spec = dataclasses.replace(model.spec, **changes)
    new = nnx.eval_shape(lambda: ResNet(spec, rngs=nnx.Rngs(0)))
    nnx.update(new, state or nnx.to_pure_dict(nnx.state(model)))
    new.eval()
    return new
