"""A PyTorch twin of a max-pooling `VGG`, so that a slow plain step cannot flatter the ratios."""

import numpy as np
import torch
from torch import nn

from gaussjax.models import VGG


def twin(model: VGG) -> nn.Module:
    """Returns a network with the same weights, for standardised, channels-first images."""
    layers: list[nn.Module] = []
    for stage in model.stages:
        for conv in stage:
            *_, inputs, outputs = conv.kernel.shape
            layers += [_filled(nn.Conv2d(inputs, outputs, 3, padding=1), conv), nn.ReLU(True)]
        layers.append(nn.MaxPool2d(2))
    layers.append(nn.Flatten())
    for dense in (*model.hidden, model.head):
        layers += [_filled(nn.Linear(dense.in_features, dense.out_features), dense), nn.ReLU(True)]
    return nn.Sequential(*layers[:-1])


def _filled(layer: nn.Module, ours: object) -> nn.Module:
    kernel, bias = (np.array(getattr(ours, name)[...]) for name in ("kernel", "bias"))
    weight = np.moveaxis(kernel, (-1, -2), (0, 1)).copy()
    layer.load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})
    return layer
