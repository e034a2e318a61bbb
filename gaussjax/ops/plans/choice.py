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


def is_wide(size: int, inner: int) -> bool:
    """Tells whether `(size, inner)` slices are large enough for a matrix product each."""
    return _count(inner) >= max(64, 2 * size)


def is_tiny(space: Sequence[int]) -> bool:
    """Tells whether one matrix over all pixels beats a pass along each axis."""
    return math.prod(space) <= 64


def is_too_short_to_vectorise(channels: int) -> bool:
    """Tells whether a CPU's innermost loop should run over more than this last axis."""
    return 1 < _count(channels) < 8 and jax.default_backend() == "cpu"


def matrix_block(axis_map: AxisMap, size: int) -> int | None:
    """Returns how many outputs to compute per block, or `None` for the whole matrix."""
    hop = 32 if len(axis_map.weights) == 1 else 16
    return None if size <= 2 * axis_map.width + 64 else max(hop // axis_map.stride, 1)


def should_copy_windows(axis_map: AxisMap, inner: int) -> bool:
    """Tells whether copying each block's samples costs less than transposing the axis."""
    return _count(inner) >= 32 and axis_map.width <= 96


def fft_block(axis_map: AxisMap) -> int:
    """Returns how many outputs to compute per transform."""
    blocks = -(-axis_map.length * axis_map.stride // max(16 * axis_map.width, 4096))
    return -(-axis_map.length // blocks)


def axis_method(axis_map: AxisMap, size: int) -> str:
    """Picks the plan for an axis of `size` samples."""
    is_bank = len(axis_map.weights) > 1 and axis_map.width <= 128
    if is_bank or (axis_map.stride > 1 and axis_map.width > 2 and size <= 64):
        return "matrix"
    if axis_map.width <= (11 if size <= 64 else 33):
        return "stencil"
    return "matrix" if axis_map.width <= 192 or size <= 384 else "fft"


def should_recompute(method: str, sample: Sequence[int]) -> bool:
    """Tells whether a plan's transformed input is too large to keep for the backward pass."""
    return method in ("winograd", "spectral") and math.prod(sample) >= 2**16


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
    transform = cpu and channels >= (16 if pixels <= 1024 else 32)
    # Each frequency has a kernel of its own, which only a large batch pays for.
    enough = 32 if pixels <= 16 or "winograd" not in possible else min(2 * channels, 128)
    wanted = {
        "spectral": job.cutoffs is not None or (transform and pixels <= 1024 and batch >= enough),
        "winograd": transform and batch * pixels >= 1024,
        "conv": not cpu or pixels > 16,
        "bank": True,
    }
    return next(method for method, wins in wanted.items() if wins and method in possible)


def dense_method(shape: Sequence[int], kernel: Sequence[int]) -> str:
    """Picks the plan for an ordinary convolution at stride 1."""
    batch, pixels, channels = _count(shape[0]), math.prod(shape[1:-1]), min(kernel[-2:])
    if jax.default_backend() != "cpu":
        return "conv"
    if pixels <= 4:
        return "matrix"
    if tuple(kernel[:-2]) == (3, 3) and channels >= 32 and batch * pixels >= 1024:
        return "winograd"
    return "patches" if kernel[-2] == 1 or is_slow_in_xla(shape, kernel) else "conv"


def is_slow_in_xla(shape: Sequence[int], kernel: Sequence[int]) -> bool:
    """On a CPU: a map smaller than the kernel, or a single tap, whose gradient is slow."""
    is_small = max(kernel[:-2]) == 1 or bool(np.less(shape[1:-1], kernel[:-2]).any())
    return is_small and jax.default_backend() == "cpu"
