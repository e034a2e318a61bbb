"""The convolutional kernel network's layer: the kernel map, projected on a few anchors."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.kernels.dot_products import Kappa, patch_kernel
from gaussjax.kernels.homogeneous import polar_products
from gaussjax.kernels.operators import Grid, weighted_pool
from gaussjax.ops.arguments import as_floats, working_dtype
from gaussjax.ops.borders import Mode
from gaussjax.ops.matrix_functions import map_eigenvalues, matmul
from gaussjax.ops.norms import unit

EPSILON = 1e-3


def inverse_sqrt(matrix: ArrayLike, *, epsilon: float = EPSILON) -> jax.Array:
    """Returns (matrix + epsilon · I)^(−1/2) for a positive semi-definite matrix.

    Its gradient is exact, and finite at repeated and at zero eigenvalues.
    """

    def root(values: jax.Array) -> jax.Array:
        # Rounding can take a zero eigenvalue below 0; its slope must stay that of the root.
        return jax.lax.rsqrt(jnp.maximum(values + epsilon, epsilon / 2))

    return map_eigenvalues(root, as_floats(matrix))


def projection(anchors: jax.Array, kappa: Kappa, epsilon: float = EPSILON) -> jax.Array:
    """Returns R = (κ(ZᵀZ) + epsilon · I)^(−1/2), for `(..., count)` anchors of any length."""
    rows = unit(anchors.reshape(-1, anchors.shape[-1]).T.astype(working_dtype(anchors.dtype)))
    return inverse_sqrt(patch_kernel(rows, rows, kappa), epsilon=epsilon)


def nystrom(
    patches: ArrayLike, anchors: ArrayLike, kappa: Kappa, *, epsilon: float = EPSILON
) -> jax.Array:
    """Returns ψ(z) = ‖z‖ R κ(Zᵀz / ‖z‖) for `(n, size)` patches and `(size, count)` anchors.

    Dot products of ψ approach `patch_kernel` as the anchors grow, and ‖ψ(z)‖ ≤ ‖z‖.
    """
    anchors = as_floats(anchors)
    return matmul(
        patch_kernel(patches, unit(anchors.T), kappa), projection(anchors, kappa, epsilon)
    )


@functools.partial(jax.jit, static_argnames=("kappa", "stride", "grid", "mode", "epsilon"))
def ckn_conv(
    x: ArrayLike,
    anchors: ArrayLike,
    kappa: Kappa,
    *,
    stride: int = 1,
    grid: Grid = "start",
    mode: Mode = "constant",
    epsilon: float = EPSILON,
    mixing: jax.Array | None = None,
) -> jax.Array:
    """Returns `pool(nystrom(extract_patches(x)))`, at about the cost of a convolution.

    Args:
        x: Shape `(*batch, height, width, in)`.
        anchors: `(size, size, in, out)`. Each is scaled to length 1.
        kappa: The patch kernel.
        stride: As in `pool`.
        grid: As in `pool`.
        mode: Border rule.
        epsilon: As in `inverse_sqrt`.
        mixing: The matrix R, if it was kept from before.
    """
    x, anchors = as_floats(x), as_floats(anchors)
    filters = unit(anchors, tuple(range(anchors.ndim - 1))).astype(x.dtype)
    lengths, cosines = polar_products(x, filters, mode)
    pooled = weighted_pool(kappa(cosines), lengths, stride, grid, mode)
    # R commutes with the pooling, and after it there are fewer positions.
    mixing = projection(anchors, kappa, epsilon) if mixing is None else mixing
    return matmul(pooled, mixing).astype(x.dtype)
