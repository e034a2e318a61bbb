"""Labelled image sets, by name or by path."""

from gaussjax.data.dataset import Dataset
from gaussjax.data.sources import load

__all__ = ["Dataset", "load"]
