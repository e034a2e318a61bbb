"""Geometric changes to images."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import spatial_axes
from gaussjax.ops.borders import Mode, check_mode, sample


def shift(
    x: ArrayLike, offsets: ArrayLike | tuple[int, ...], *, mode: Mode = "nearest"
) -> jax.Array:
    """Moves the content by whole pixels, as `scipy.ndimage.shift` does: y[p] = x[p - offsets].

    Args:
        x: Shape `(*batch, *space, channels)`.
        offsets: One integer for each spatial axis; `(1, 0)` moves an image down. May be traced.
        mode: The border rule that fills the gap.

    >>> shift(jnp.array([[1], [2], [3]]), (1,)).ravel().tolist()
    [1, 1, 2]
    """
    x, steps = jnp.asarray(x), jnp.asarray(offsets)
    check_mode(mode)
    if steps.ndim != 1 or not jnp.issubdtype(steps.dtype, jnp.integer):
        raise ValueError(f"offsets is {offsets}; give one integer for each spatial axis.")
    for axis, step in zip(spatial_axes(x, len(steps)), steps, strict=True):
        x = sample(x, jnp.arange(x.shape[axis]) - step, axis, mode)
    return x
