"""Random changes to a batch that keep its labels, each example with its own draw."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats
from gaussjax.ops.deformations import random_field, warp
from gaussjax.ops.filters import gaussian_filter

UNIT_GRADIENT = 0.4  # ‖∇τ‖∞ at strength 1
_SEQUENCE_SIGMA = 4.0


def random_flip(key: jax.Array, images: ArrayLike) -> jax.Array:
    """Mirrors half of `(batch, height, width, channels)` images, left to right."""
    images = jnp.asarray(images)
    flips = jax.random.bernoulli(key, shape=images.shape[:1])
    return jax.vmap(jnp.where)(flips, jnp.flip(images, -2), images)


def random_deformation(
    key: jax.Array, images: ArrayLike, *, strength: ArrayLike = 1.0, shift: int = 1
) -> jax.Array:
    """Warps each image by a smooth random field, and moves it by up to `shift` whole pixels.

    It stands in for infimnist, whose fields are not published with its code.

    Args:
        key: Draws the fields and the shifts.
        images: `(batch, height, width, channels)`, or sequences `(batch, length, channels)`.
        strength: Scales the fields. At 1, ‖∇τ‖∞ is 0.4.
        shift: The largest translation along each axis.
    """
    images, (field_key, shift_key) = as_floats(images), jax.random.split(key)
    steps = jax.random.randint(shift_key, (len(images), 1, 1, 2), -shift, shift + 1)
    fields = strength * _fields(field_key, images) + steps
    return jax.vmap(warp)(_as_images(images), fields).reshape(images.shape)


def random_tangent(key: jax.Array, images: ArrayLike) -> jax.Array:
    """Returns −τ · ∇x: how each image starts to change under a field of `random_deformation`."""
    images = as_floats(images)
    x, fields = _as_images(images), _fields(key, images)
    change = sum(
        fields[..., axis - 1, None] * jnp.asarray(jnp.gradient(x, axis=axis))
        for axis in (1, 2)
        if x.shape[axis] > 1
    )
    return -jnp.reshape(change, images.shape).astype(images.dtype)


def random_substitution(key: jax.Array, sequences: ArrayLike, *, rate: float = 0.1) -> jax.Array:
    """Mutates half of the one-hot sequences: each of their letters is redrawn with chance `rate`.

    Padding and unknown letters, which are not one-hot, stay as they are.
    """
    sequences, keys = as_floats(sequences), jax.random.split(key, 3)
    count, length, letters = sequences.shape
    chosen = jax.random.bernoulli(keys[0], shape=(count, 1)) & (sequences.max(-1) == 1)
    chosen &= jax.random.bernoulli(keys[1], rate, (count, length))
    drawn = jax.nn.one_hot(jax.random.randint(keys[2], (count, length), 0, letters), letters)
    return jnp.where(chosen[..., None], drawn.astype(sequences.dtype), sequences)


def _as_images(x: jax.Array) -> jax.Array:
    if x.ndim not in (3, 4):
        raise ValueError(
            f"The batch has shape {x.shape}; use (batch, height, width, channels), "
            "or (batch, length, channels)."
        )
    return x if x.ndim == 4 else x[:, :, None]


def _fields(key: jax.Array, x: jax.Array) -> jax.Array:
    _, height, width, _ = _as_images(x).shape
    if x.ndim == 4:
        keys = jax.random.split(key, len(x))
        return jax.vmap(lambda key: random_field(key, (height, width), UNIT_GRADIENT))(keys)
    along = gaussian_filter(jax.random.normal(key, x.shape[:2]), _SEQUENCE_SIGMA, axes=1)
    along -= along.mean(1, keepdims=True)
    along *= UNIT_GRADIENT / abs(jnp.diff(along)).max(1, keepdims=True)
    return jnp.stack([along, jnp.zeros_like(along)], -1)[:, :, None]
