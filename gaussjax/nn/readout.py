"""From a map to a feature vector."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from scipy.special import softmax

from gaussjax.ops.arguments import as_floats, check_choice, spatial_axes, working_dtype

Kind = Literal["mean", "window"]


class Readout(nnx.Module):
    """Averages `(*batch, *space, channels)` over space.

    Args:
        kind: `mean` weighs all positions alike, which Theorem 2 needs. `window` weighs them by a
            centred Gaussian that sums to 1, as the paper does to play down the borders.
        ndim: Number of spatial axes.
        width: The window's sigma, as a share of each axis.
    """

    def __init__(self, kind: Kind = "mean", *, ndim: int = 2, width: float = 0.25) -> None:
        check_choice("kind", kind, get_args(Kind))
        if not width > 0:
            raise ValueError(f"width is {width}; use a positive share of the map, such as 0.25.")
        self.kind, self.ndim, self.width = kind, ndim, width

    def __call__(self, x: jax.Array) -> jax.Array:
        x = as_floats(x)
        axes = spatial_axes(x, self.ndim)
        if self.kind == "mean":
            return x.mean(axes)
        window = np.ones((1,) * x.ndim)
        for axis in axes:
            offsets = np.arange(x.shape[axis]) - (x.shape[axis] - 1) / 2
            bell = softmax(-0.5 * (offsets / (self.width * x.shape[axis])) ** 2)
            window = window * bell.reshape([-1 if i == axis else 1 for i in range(x.ndim)])
        return (x * jnp.asarray(window, working_dtype(x.dtype))).sum(axes).astype(x.dtype)
