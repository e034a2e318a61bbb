"""Lengths and directions whose gradients are finite at zero."""

import jax
import jax.numpy as jnp

from gaussjax.ops.arguments import working_dtype


def safe_sqrt(squares: jax.Array) -> jax.Array:
    """Returns the root, or 0 with a gradient of 0 where there is none to take."""
    return jnp.where(squares <= 0, 0, jnp.sqrt(jnp.where(squares <= 0, 1, squares)))


def safe_norm(x: jax.Array, axes: int | tuple[int, ...] | None = None) -> jax.Array:
    """Returns the ℓ2 norm of real or complex values."""
    return safe_sqrt((x * x.conj()).real.sum(axes))


def safe_inverse(norms: jax.Array) -> jax.Array:
    """Returns 1 / norms, or 0 for a norm so small that a derivative of that would overflow."""
    return jnp.where(norms <= 1e-12, 0, 1 / jnp.maximum(norms, 1e-12))


def unit(x: jax.Array, axes: int | tuple[int, ...] = -1) -> jax.Array:
    """Scales each vector to length 1. A zero vector stays zero."""
    return x * jnp.expand_dims(safe_inverse(safe_norm(x, axes)), axes)


def example_norms(batch: jax.Array) -> jax.Array:
    """Returns each example's ℓ2 norm, in at least 32 bits, keeping the axes."""
    axes = tuple(range(1, batch.ndim))
    return jnp.expand_dims(safe_norm(batch.astype(working_dtype(batch.dtype)), axes), axes)
