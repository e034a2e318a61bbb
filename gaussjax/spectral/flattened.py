"""A kernel seen as one matrix, from a patch to the channels at its centre."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, working_dtype
from gaussjax.ops.matrix_functions import map_eigenvalues, matmul
from gaussjax.ops.norms import safe_norm


def matrix_norm(kernel: ArrayLike) -> jax.Array:
    """Returns the largest singular value σ of a `(..., out)` kernel flattened to a matrix. Exact.

    This is the norm in the talk's tables. It is not a convolution's operator norm, which can be
    √(taps) times larger: see `conv_norm`. The gradient is finite at zero and at repeated values.

    >>> round(float(matrix_norm(jnp.ones((3, 3, 1, 1)))), 4)
    3.0
    """
    return largest_singular_values(_flattened(kernel))


def project(kernel: ArrayLike, radius: ArrayLike) -> jax.Array:
    """Lowers every singular value of the flattened kernel that is above `radius` to it.

    The result is the nearest kernel whose `matrix_norm` is at most `radius`.

    >>> project(jnp.diag(jnp.array([4.0, 0.5])), 1.0).round(4).tolist()
    [[1.0, 0.0], [0.0, 0.5]]
    """
    kernel, matrix = as_floats(kernel), _flattened(kernel)
    if len(matrix) < matrix.shape[1]:
        return project(matrix.T, radius).T.reshape(kernel.shape).astype(kernel.dtype)
    return shrink_outputs(kernel, matrix, radius)


def shrink_outputs(kernel: jax.Array, operator: jax.Array, radius: ArrayLike) -> jax.Array:
    """Mixes a kernel's outputs in the way that would `project` the operator that it defines."""
    operator = _flattened(operator)
    gram = matmul(operator.T, operator) / jnp.square(radius)
    excess = map_eigenvalues(_excess, gram)  # exactly 0 inside the ball
    return (kernel - matmul(_flattened(kernel), excess).reshape(kernel.shape)).astype(kernel.dtype)


def largest_singular_values(matrices: jax.Array) -> jax.Array:
    """Returns ‖M v‖ for each real or complex matrix, with its leading vector v held constant."""
    if matrices.shape[-2] < matrices.shape[-1]:
        matrices = matrices.mT
    fixed = jax.lax.stop_gradient(matrices)
    fixed /= jnp.maximum(abs(fixed).max((-2, -1), keepdims=True), 1e-30)
    _, vectors = jnp.linalg.eigh(matmul(fixed.conj().mT, fixed))
    return safe_norm(matmul(matrices, vectors[..., -1:]), (-2, -1))


def _excess(squares: jax.Array) -> jax.Array:
    return 1 - 1 / jnp.sqrt(jnp.maximum(squares, 1))


def _flattened(kernel: ArrayLike) -> jax.Array:
    kernel = as_floats(kernel)
    if kernel.ndim < 2:
        raise ValueError(f"The kernel has shape {kernel.shape}; use (..., in, out).")
    return kernel.astype(working_dtype(kernel.dtype)).reshape(-1, kernel.shape[-1])
