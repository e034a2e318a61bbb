"""Moving each pixel by its own amount: L_τ x(u) = x(u − τ(u)).

A field τ has shape `(height, width, 2)` and holds `(down, right)` displacements in pixels.
"""

import itertools
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, spatial_axes, working_dtype
from gaussjax.ops.borders import Mode, check_mode, source_indices
from gaussjax.ops.filters import gaussian_filter


def warp(x: ArrayLike, field: ArrayLike, *, mode: Mode = "nearest") -> jax.Array:
    """Returns x(u − τ(u)) by bilinear interpolation, which blurs a little.

    Args:
        x: Shape `(*batch, height, width, channels)`.
        field: τ, of shape `(height, width, 2)`, or `(2,)` for a translation. For a field to each
            image, use `jax.vmap`.
        mode: Border rule.

    >>> warp(jnp.array([[[0.0], [4.0], [8.0]]]), (0, 0.25)).ravel().tolist()
    [0.0, 3.0, 7.0]
    """
    x = as_floats(x)
    check_mode(mode)
    size = tuple(x.shape[axis] for axis in spatial_axes(x, 2))
    field = jnp.asarray(field, working_dtype(x.dtype))
    if field.shape not in [(2,), (*size, 2)]:
        raise ValueError(f"The field has shape {field.shape}; use (2,) or {(*size, 2)}.")
    field = jnp.broadcast_to(field, (*size, 2))
    # Splitting τ rather than u − τ keeps the fraction exact on a large image.
    whole = jnp.floor(-field)
    corner, fraction = _grid(size) + whole.astype(jnp.int32), -field - whole
    pixels = x.reshape(*x.shape[:-3], -1, x.shape[-1])
    result = jnp.zeros((), field.dtype)
    for step in itertools.product((0, 1), repeat=2):
        index, weight = jnp.zeros(size, jnp.int32), jnp.ones(size, field.dtype)
        for axis, length in enumerate(size):
            source = source_indices(corner[..., axis] + step[axis], length, mode)
            share = fraction[..., axis] if step[axis] else 1 - fraction[..., axis]
            weight *= share * (source >= 0) * (source < length)
            index = index * length + source.clip(0, length - 1)
        values = pixels.at[..., index, :].get(mode="promise_in_bounds")
        result += jnp.broadcast_to(weight[..., None], values.shape) * values
    return result.astype(x.dtype)


def similarity_field(
    size: tuple[int, int], *, scale: ArrayLike = 1.0, degrees: ArrayLike = 0.0
) -> jax.Array:
    """Returns the field that enlarges an image, and turns it anticlockwise, about its centre."""
    offsets = _grid(size) - (jnp.array([[size]]) - 1) / 2
    cos, sin = jnp.cos(jnp.radians(degrees)), jnp.sin(jnp.radians(degrees))
    down, right = offsets[..., 0], offsets[..., 1]
    return offsets - jnp.stack([cos * down + sin * right, cos * right - sin * down], -1) / scale


def random_field(
    key: jax.Array, size: tuple[int, int], gradient: ArrayLike, *, smoothness: float = 0.125
) -> jax.Array:
    """Draws a smooth field with no net translation, scaled so that ‖∇τ‖∞ is `gradient`.

    It is white noise under a Gaussian whose sigma is `smoothness` times the shorter side.
    """
    sigma = smoothness * min(size)
    step = math.ceil(sigma / 4)  # such a field is nearly linear between samples this close
    coarse = jax.random.normal(key, (*(max(length // step, 2) for length in size), 2))
    field = jax.image.resize(
        gaussian_filter(coarse, sigma / step, axes=(0, 1)), (*size, 2), "linear"
    )
    field -= field.mean((0, 1), keepdims=True)
    return field * (gradient / field_norms(field)[1])


def field_norms(field: ArrayLike) -> jax.Array:
    """Returns ‖τ‖∞ and ‖∇τ‖∞: the longest displacement, and the Jacobian's largest norm.

    >>> field_norms(similarity_field((3, 3), scale=2)).round(3).tolist()[1]
    0.5
    """
    field = as_floats(field)
    down, right = (field[1:, :-1] - field[:-1, :-1]), (field[:-1, 1:] - field[:-1, :-1])
    a, b, c, d = down[..., 0], right[..., 0], down[..., 1], right[..., 1]
    largest = (jnp.sqrt((a + d) ** 2 + (b - c) ** 2) + jnp.sqrt((a - d) ** 2 + (b + c) ** 2)) / 2
    return jnp.stack([jnp.sqrt((field**2).sum(-1).max()), largest.max(initial=0)])


def _grid(size: tuple[int, ...]) -> jax.Array:
    return jnp.stack(jnp.indices(size), -1)
