"""Subsampling layers."""

from collections.abc import Sequence
from typing import Literal, get_args

import jax
import numpy as np
from flax import nnx

from gaussjax.ops import resample
from gaussjax.ops.arguments import as_floats, check_choice, spatial_axes, strides_per_axis
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.taps import Taps, as_sigma, difference_taps, gaussian_taps, resolve_radius

Kind = Literal["average", "gaussian", "binomial", "polyphase", "stride"]


class Subsample(nnx.Module):
    """Reduces each spatial axis of `(*batch, *space, channels)` to `ceil(n / stride)` samples.

    Args:
        kind: `average` takes the mean of each block. `gaussian` smooths by `sigma` first, and
            `binomial` by `size` binomial taps (BlurPool). `polyphase` keeps, for each example,
            the grid with most energy. `stride` only drops samples.
        strides: One value, or one for each axis.
        ndim: Number of spatial axes.
        sigma: The Gaussian's width, in input pixels.
        size: The binomial filter's number of taps.
        mode: Border rule.

    >>> Subsample("average", ndim=1)(np.array([[1.0], [3.0], [5.0]])).ravel().tolist()
    [2.0, 5.0]
    """

    def __init__(
        self,
        kind: Kind = "gaussian",
        *,
        strides: int | Sequence[int] = 2,
        ndim: int = 2,
        sigma: float = 0.763,
        size: int = 3,
        mode: Mode = "reflect",
    ) -> None:
        check_choice("kind", kind, get_args(Kind))
        check_mode(mode)
        if size < 1:
            raise ValueError(f"size is {size}; use 1 or more taps.")
        self.kind, self.sigma, self.size, self.mode = kind, as_sigma(sigma), size, mode
        self.strides = strides_per_axis(strides, ndim)

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.together(x)[0]

    def together(self, *maps: jax.Array) -> list[jax.Array]:
        """Subsamples several maps on one grid, such as a block's main branch and its shortcut.

        With `polyphase`, the first map chooses the grid for all.
        """
        floats = [as_floats(x) for x in maps]
        axes = spatial_axes(floats[0], len(self.strides))
        if len({x.shape[:-1] for x in floats}) > 1:
            shapes = [x.shape for x in floats]
            raise ValueError(f"The maps have shapes {shapes}; only their channels may differ.")
        if self.kind == "polyphase":
            return resample.polyphase_select(floats, self.strides, self.mode)
        taps = [self._taps(stride) for stride in self.strides]
        return [resample.downsample(x, taps, self.strides, axes, self.mode) for x in floats]

    def matrices(self, size: Sequence[int]) -> list[jax.Array]:
        """Returns the matrix of each axis, on a map of that size. `polyphase` has none."""
        return [
            AxisMap.convolution(self._taps(stride), length, self.mode, stride=stride).matrix(
                length
            )[0]
            for length, stride in zip(size, self.strides, strict=True)
        ]

    def _taps(self, stride: int) -> Taps:
        if self.kind == "gaussian":
            return gaussian_taps(self.sigma, radius=resolve_radius(self.sigma, None, truncate=4.0))
        if self.kind == "average":
            # The zeros make each block start at its grid point instead of being centred on it.
            return np.pad(np.full(stride, 1 / stride), (0, max(stride - 2, 0)))
        return difference_taps(0, size=self.size if self.kind == "binomial" else 1)
