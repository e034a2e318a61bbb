"""Whitening each image by the statistics of its own patches."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, spatial_axes, working_dtype
from gaussjax.ops.dense import windows
from gaussjax.ops.matrix_functions import map_eigenvalues, matmul


@functools.partial(jax.jit, static_argnames="size")
def whiten(images: ArrayLike, *, size: int = 3) -> jax.Array:
    """Flattens the spectrum of each of `(*batch, height, width, channels)` images.

    First each patch loses its mean colour. Then the patches, as the rows of P, are multiplied by
    (PᵀP)^(−1/4). After each stage the image is rebuilt by averaging where patches overlap.
    """
    images = as_floats(images)
    if min(images.shape[axis] for axis in spatial_axes(images, 2)) < size:
        raise ValueError(f"The images have shape {images.shape}; use at least {size}×{size}.")
    each = jnp.vectorize(functools.partial(_whiten, size=size), signature="(h,w,c)->(h,w,c)")
    return each(images.astype(working_dtype(images.dtype))).astype(images.dtype)


def _whiten(image: jax.Array, size: int) -> jax.Array:
    def rows_of(image: jax.Array) -> jax.Array:
        return jax.lax.collapse(windows(image, (size, size), (1, 1)), 0, 2)

    rows, scatter = jax.vjp(rows_of, image - image[:1, :1])  # so that a flat image is exactly 0
    (overlaps,) = scatter(jnp.ones_like(rows))
    by_colour = rows.reshape(len(rows), size**2, -1)
    centred = (by_colour - by_colour.mean(1, keepdims=True)).reshape(rows.shape)
    rows = rows_of(scatter(centred)[0] / overlaps)
    moments = matmul(rows.T, rows)
    # The floor keeps directions that hold only rounding from being amplified.
    moments += (1e-6 * moments.trace() + 1e-8) * jnp.eye(len(moments))
    return scatter(matmul(rows, map_eigenvalues(lambda v: v**-0.25, moments)))[0] / overlaps
