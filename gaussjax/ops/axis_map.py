"""The one idea behind every operator here: a linear map along one axis."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gaussjax.ops.borders import Mode, period, source_indices
from gaussjax.ops.taps import Taps


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AxisMap:
    """A bank of filters, with a border rule and a stride.

    With `e` the input extended by the border rule,

        output[f, i] = Σ_j weights[f, j] · e[start + i · stride + j]    for i < length.

    Smoothing, derivatives, pooling and Winograd's input transform are all such maps.
    """

    weights: Taps
    start: int = dataclasses.field(metadata={"static": True})
    stride: int = dataclasses.field(metadata={"static": True})
    length: int = dataclasses.field(metadata={"static": True})
    mode: Mode = dataclasses.field(metadata={"static": True})

    @classmethod
    def convolution(
        cls, taps: Taps, size: int, mode: Mode, *, stride: int = 1, margin: int = 0
    ) -> Self:
        """Convolves an axis of `size` samples, at positions 0, stride, 2 · stride and so on.

        `margin` asks for that many more positions beyond each end. An even number of taps reaches
        one sample further forward than back.
        """
        weights = taps.reshape(-1, taps.shape[-1])[:, ::-1]
        start = -((taps.shape[-1] - 1) // 2) - margin
        return cls(weights, start, stride, -(-(size + 2 * margin) // stride), mode)

    @property
    def width(self) -> int:
        """The number of taps in each filter."""
        return self.weights.shape[1]

    def span(self, length: int) -> int:
        """Returns how many extended samples `length` consecutive outputs read."""
        return (length - 1) * self.stride + self.width

    def folded(self, size: int) -> Self:
        """Returns the same map on `size` samples, with taps that read the same sample merged.

        However wide the filter, its cost is then bounded by the length of the axis.
        """
        offsets = self.start + np.arange(self.width)
        repeat = period(size, self.mode)
        if repeat is None:
            merged = offsets.clip(-(self.length - 1) * self.stride - 1, size)
        else:
            merged = (offsets + repeat // 2) % repeat - repeat // 2
        start, width = int(merged.min()), int(np.ptp(merged)) + 1
        if width >= self.width:
            return self
        weights = jax.ops.segment_sum(self.weights.T, merged - start, width).T
        return dataclasses.replace(self, weights=weights, start=start)

    def band(self, length: int) -> jax.Array:
        """Returns the `(filters, length, span)` matrices that act on the extended signal."""
        span = self.span(length)
        # Reading padded rows back `stride` samples short slides each row along the last.
        row = jnp.pad(self.weights, ((0, 0), (0, span + self.stride - self.width)))
        return jnp.tile(row, length)[:, : length * span].reshape(-1, length, span)

    def matrix(self, size: int) -> jax.Array:
        """Returns the whole map as `(filters, length, size)` matrices, border rule included."""
        band = self.band(self.length)
        sources = source_indices(self.start + np.arange(band.shape[-1]), size, self.mode)
        extension = (sources[:, None] == np.arange(size)).astype(band.dtype)
        return jnp.matmul(band, extension, precision=lax.Precision.HIGHEST)
