"""Upper bounds: the norms of linear layers, and ways to hold them down."""

from gaussjax.spectral.convolution import conv_norm
from gaussjax.spectral.flattened import matrix_norm, project
from gaussjax.spectral.layers import Layer, layers_of
from gaussjax.spectral.training import continuation, penalty, projection

__all__ = [
    "Layer",
    "continuation",
    "conv_norm",
    "layers_of",
    "matrix_norm",
    "penalty",
    "project",
    "projection",
]
