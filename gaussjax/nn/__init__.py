"""Thin Flax NNX modules around the pure functions."""

from gaussjax.nn.batch_statistics import with_batch_statistics
from gaussjax.nn.dense_conv import DenseConv
from gaussjax.nn.gauss_conv import GaussConv
from gaussjax.nn.kernel_layers import CKNConv, HomogeneousConv
from gaussjax.nn.readout import Readout
from gaussjax.nn.standardize import Standardize
from gaussjax.nn.subsample import Subsample

__all__ = [
    "CKNConv",
    "DenseConv",
    "GaussConv",
    "HomogeneousConv",
    "Readout",
    "Standardize",
    "Subsample",
    "with_batch_statistics",
]
