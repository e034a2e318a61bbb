"""Data sets, by name or by path."""

from gaussjax.data import fasta
from gaussjax.data.arrays import from_arrays
from gaussjax.data.dataset import Dataset
from gaussjax.data.image_files import ImageFiles, Preprocessing
from gaussjax.data.sources import load

__all__ = ["Dataset", "ImageFiles", "Preprocessing", "fasta", "from_arrays", "load"]
