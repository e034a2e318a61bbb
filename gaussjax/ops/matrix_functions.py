"""Functions of a symmetric matrix, with derivatives that survive repeated eigenvalues."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def map_eigenvalues(function: Callable[[jax.Array], jax.Array], matrix: jax.Array) -> jax.Array:
    """Returns V · diag(function(λ)) · Vᵀ, where `matrix` is V · diag(λ) · Vᵀ.

    `function` acts on each value alone. The derivative is Daleckii and Krein's, which divides no
    eigenvector's change by a gap: it is finite wherever that of `function` is.
    """
    values, vectors = jnp.linalg.eigh(matrix)
    return matmul(vectors * function(values)[None], vectors.T)


@map_eigenvalues.defjvp
def _derivative(function: Callable, primals: tuple, tangents: tuple) -> Any:
    values, vectors = jnp.linalg.eigh(primals[0])
    mapped, slopes = jax.jvp(function, (values,), (jnp.ones_like(values),))
    gaps, sizes = values[:, None] - values[None], abs(values[:, None]) + abs(values[None])
    # Across a small gap a difference is mostly rounding, and the mean slope is more accurate.
    close = abs(gaps) <= jnp.finfo(values.dtype).eps ** (1 / 3) * sizes
    chords = (mapped[:, None] - mapped[None]) / jnp.where(close, 1, gaps)
    quotients = jnp.where(close, (slopes[:, None] + slopes[None]) / 2, chords)
    change = matmul(matmul(vectors.T, (tangents[0] + tangents[0].T) / 2), vectors)
    result = matmul(vectors * mapped[None], vectors.T)
    return result, matmul(matmul(vectors, quotients * change), vectors.T)
