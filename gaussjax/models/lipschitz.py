"""The product of the layers' norms: an upper bound on how fast a model can change."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from gaussjax.models.folding import fold_batch_norm
from gaussjax.models.linear import input_shapes, linear_layers
from gaussjax.models.network import Network
from gaussjax.models.resnet import STEEPEST, ResNet
from gaussjax.models.vgg import VGG
from gaussjax.nn import Readout, Subsample
from gaussjax.spectral.layers import named


def feature_lipschitz(model: Network, images: Any) -> float:
    """Returns L such that ‖embed(x) − embed(y)‖₂ ≤ L ‖x − y‖₂, for inputs of the images' size.

    It is for evaluation mode, in pixel units, with standardisation, batch norm, shortcuts and
    pooling included. A model with no such bound here, such as a polyphase one, gives infinity.
    """
    if not isinstance(model, ResNet | VGG):
        return math.inf
    model = fold_batch_norm(model)
    shapes, arrays = input_shapes(model, images), named(nnx.state(model, nnx.Param))
    paths = {id(layer): "/".join(map(str, path)) for path, layer in nnx.iter_modules(model)}
    layers = linear_layers(model, images)

    def gain(*parts: Any) -> float:
        return math.prod(own_gain(part) for part in parts if part is not None)

    def own_gain(layer: Any) -> float:
        if isinstance(layer, Subsample | Readout):
            return _pooling_gain(layer, shapes[id(layer)][1:-1])
        name = f"{paths[id(layer)]}/kernel"
        return float(layers[name].norm(arrays[name], arrays, "operator"))

    scale = 1 if model.standardize is None else 1 / float(model.standardize.std[...].min())
    if isinstance(model, VGG):
        convs = [conv for stage in model.stages for conv in stage]
        sizes = [shapes[id(stage[0])][1:-1] for stage in model.stages]
        return scale * gain(*convs, *model.hidden) * _vgg_pooling_gain(model, sizes)
    slope = STEEPEST[model.spec.activation]
    total = scale * slope * gain(model.stem.conv, model.stem_subsample, model.pool_subsample)
    total *= 3 if model.spec.stem_pool == "max" else 1  # a sample can win 9 windows
    for block in model.blocks:
        main = gain(*(unit.conv for unit in block.layers)) * slope ** (len(block.layers) - 1)
        shortcut = 1 if block.projection is None else gain(block.projection.conv)
        total *= slope * gain(block.subsample) * (main + shortcut)
    return total * gain(model.readout)


def certified_radii(logits: Any, head: Any, lipschitz: float) -> np.ndarray:
    """Returns the ℓ2 radius around each input within which its predicted class cannot change.

    Args:
        logits: `(count, classes)`.
        head: The `(features, classes)` kernel that gave them.
        lipschitz: The bound on the features, from `feature_lipschitz`.

    >>> certified_radii([[3.0, 0.0]], [[1.0, -1.0]], lipschitz=3).tolist()
    [0.5]
    """
    logits, head = np.asarray(logits, np.float64), np.asarray(head, np.float64)
    winners, rows = np.unique(logits.argmax(1), return_inverse=True)
    slopes = lipschitz * np.stack([np.linalg.norm(head - head[:, [k]], axis=0) for k in winners])
    leads = logits.max(1, keepdims=True) - logits
    leads[np.arange(len(logits)), winners[rows]] = np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        radii = leads / slopes[rows]
    return np.where(np.isnan(radii), np.where(leads > 0, np.inf, 0), radii).min(1)


def _pooling_gain(layer: Subsample | Readout, size: tuple[int, ...]) -> float:
    """Such a layer is linear and separable, so its norm is the product of its axes' norms."""
    if layer.kind == "polyphase":
        return math.inf
    if isinstance(layer, Readout):
        return float(jnp.linalg.norm(jax.grad(lambda x: layer(x)[0])(jnp.zeros((*size, 1)))))
    return math.prod(float(np.linalg.norm(matrix, 2)) for matrix in layer.matrices(size))


def _vgg_pooling_gain(model: VGG, sizes: list[tuple[int, ...]]) -> float:
    """Maxima over separate windows stretch nothing, and a mean of n samples has norm 1 / √n."""
    spec = model.spec
    if model.subsample is not None:
        total = math.prod(_pooling_gain(model.subsample, size) for size in sizes)
        left = [-(-length // 2) for length in sizes[-1]]
    else:
        windows = [min(length, 2) for size in sizes for length in size]
        total = math.prod(windows) ** -0.5 if spec.pool == "average" else 1
        left = [max(length // 2, 1) for length in sizes[-1]]
    return total * math.prod(left) ** -0.5 if spec.readout == "mean" else total
