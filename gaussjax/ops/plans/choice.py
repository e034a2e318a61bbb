"""The rules behind `method="auto"`: shapes, sigma and platform decide, never a timing.

`gaussjax bench plans` checks them against every plan that applies.
"""

import math
from collections.abc import Sequence

import jax
import numpy as np

from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.basis import Basis
from gaussjax.ops.plans.job import Job


def _count(dimension: int) -> int:
    """Stands a typical size in for a symbolic one, which cannot be compared."""
    return 128 if jax.export.is_symbolic_dim(dimension) else dimension


def is_wide(inner: int) -> bool:
    """Tells whether rows this long keep a batched matrix product busy."""
    return _count(inner) >= 64


def is_tiny(space: Sequence[int]) -> bool:
    """Tells whether one matrix over all pixels beats a pass along each axis."""
    return math.prod(space) <= 64


def matrix_block(axis_map: AxisMap, size: int) -> int | None:
    """Returns how many outputs to compute per block, or `None` for the whole matrix."""
    width = axis_map.width
    hop = 32 if width <= 48 else 64 if width <= 192 else 128
    return None if size <= 2 * (hop + width) else max(hop // axis_map.stride, 1)


def fft_block(axis_map: AxisMap) -> int:
    """Returns how many outputs to compute per transform."""
    blocks = -(-axis_map.length * axis_map.stride // max(16 * axis_map.width, 4096))
    return -(-axis_map.length // blocks)


def axis_method(axis_map: AxisMap, shape: Sequence[int]) -> str:
    """Picks the plan for one axis of an `(outer, size, inner)` array."""
    size = shape[1]
    if len(axis_map.weights) > 1 and axis_map.width <= 128:
        return "matrix"
    if axis_map.width <= (9 if size <= 64 else 33):
        return "stencil"
    return "matrix" if axis_map.width <= 128 or size <= 512 else "fft"


def layer_methods(space: Sequence[int], dtype: np.dtype, basis: Basis, job: Job) -> list[str]:
    """Lists the layer's plans that apply, and that stay within tolerance."""
    methods = ["bank", "fft"]
    plain = job.groups == 1 and max(job.strides) == 1
    # Differences of an already rounded map lose a factor sigma ** order of its precision.
    if basis.stencils and basis.order <= 2 and job.sigma <= (2 if dtype.itemsize > 2 else 1):
        methods += ["conv", "winograd"] if plain and basis.order > 0 else ["conv"]
    if plain and job.mode == "wrap" and basis.ndim == 2 and max(space) <= 256:
        methods.append("spectral")
    return methods


def layer_method(
    shape: Sequence[int], weights: Sequence[int], possible: Sequence[str], job: Job
) -> str:
    """Picks the plan for the layer, on a `(batch, *space, channels)` input."""
    batch, space, channels = _count(shape[0]), shape[1:-1], min(weights[1:])
    pixels = math.prod(space)
    cpu = jax.default_backend() == "cpu"
    wanted = {
        "spectral": job.cutoffs is not None
        or (cpu and channels >= 16 and batch >= 32 and pixels <= 1024),
        "winograd": cpu and channels >= 16 and batch * pixels >= 1024,
        "conv": not (cpu and is_tiny(space)),
        "bank": True,
    }
    return next(method for method, wins in wanted.items() if wins and method in possible)
