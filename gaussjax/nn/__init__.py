"""Thin Flax NNX modules around the pure functions."""

from gaussjax.nn.dense_conv import DenseConv
from gaussjax.nn.gauss_conv import GaussConv
from gaussjax.nn.readout import Readout
from gaussjax.nn.standardize import Standardize
from gaussjax.nn.subsample import Subsample

__all__ = ["DenseConv", "GaussConv", "Readout", "Standardize", "Subsample"]
