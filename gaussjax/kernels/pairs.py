"""The exact multilayer kernel between two images.

It carries G(u, v) = ⟨x_k(u), y_k(v)⟩ from layer to layer, as `(height, width, height, width)`.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gaussjax.kernels.dot_products import Kappa, Name, as_kappa
from gaussjax.kernels.operators import Grid, extract_patches, pooling_matrix, weighted_pool
from gaussjax.ops.arguments import per_axis, whole_number
from gaussjax.ops.borders import margins
from gaussjax.ops.matrix_functions import matmul
from gaussjax.ops.norms import safe_inverse, safe_norm, safe_sqrt, unit

Kernels = Kappa | Name | Sequence[Kappa | Name]
Norms = list[jax.Array]


class Layer(NamedTuple):
    """The static settings of one layer."""

    patch: int
    stride: int
    kappa: Kappa
    grid: Grid


def describe(
    patches: Sequence[int], strides: Sequence[int], kernel: Kernels, bandwidth: float, grid: Grid
) -> tuple[Layer, ...]:
    """Checks the settings of the layers."""
    if not 0 < len(patches) == len(strides):
        raise ValueError(
            f"patches is {patches} and strides is {strides}; give one of each for every layer."
        )
    kernels = per_axis("kernel", kernel, len(patches))
    return tuple(
        Layer(whole_number("A patch size", patch, minimum=1), stride, as_kappa(k, bandwidth), grid)
        for patch, stride, k in zip(patches, strides, kernels, strict=True)
    )


def patch_norms(image: jax.Array, layers: Sequence[Layer]) -> Norms:
    """Returns ‖P_k x_{k−1}(u)‖ for each layer, from the kernel of the image with itself."""
    norms = [safe_norm(extract_patches(image, layers[0].patch), -1)]
    products = _first_cosines(image, image, layers[0])
    for before, layer in itertools.pairwise(layers):
        products = _patch_sums(_pooled(before.kappa(products), norms[-1], norms[-1], before), layer)
        norms.append(safe_sqrt(jnp.einsum("ijij->ij", products)))
        products = _scaled(products, safe_inverse(norms[-1]), safe_inverse(norms[-1]))
    return norms


def kernel(x: tuple[jax.Array, Norms], y: tuple[jax.Array, Norms], layers: Sequence[Layer]) -> Any:
    """Returns K(x, y), for two images of one size that come with their `patch_norms`."""
    cosines = _first_cosines(x[0], y[0], layers[0])
    for k, layer in enumerate(layers[:-1]):
        products = _patch_sums(
            _pooled(layer.kappa(cosines), x[1][k], y[1][k], layer), layers[k + 1]
        )
        cosines = _scaled(products, safe_inverse(x[1][k + 1]), safe_inverse(y[1][k + 1]))
    # Pooling and then taking the trace is one weighted sum.
    pools = [pooling_matrix(n, layers[-1].stride, layers[-1].grid) for n in cosines.shape[:2]]
    rows, columns = (matmul(a.T, a).astype(cosines.dtype) for a in pools)
    weights = rows[:, None, :, None] * columns[None, :, None, :]
    return (weights * _scaled(layers[-1].kappa(cosines), x[1][-1], y[1][-1])).sum()


def _first_cosines(x: jax.Array, y: jax.Array, layer: Layer) -> jax.Array:
    first, second = (unit(extract_patches(image, layer.patch)) for image in (x, y))
    return jnp.einsum("ijp,klp->ijkl", first, second, precision="highest")


def _scaled(table: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    return table * first[:, :, None, None] * second[None, None]


def _pooled(table: jax.Array, first: jax.Array, second: jax.Array, layer: Layer) -> jax.Array:
    for norms in (first, second):
        pooled = weighted_pool(table.reshape(*norms.shape, -1), norms, layer.stride, layer.grid)
        table = jax.lax.collapse(pooled, 0, 2).T
    return table.reshape(pooled.shape[:2] * 2)


def _patch_sums(table: jax.Array, layer: Layer) -> jax.Array:
    """Sums G(u + o, v + o) over a patch's offsets o: first down, then across."""
    height, width = table.shape[:2]
    table = jnp.pad(table, [margins(layer.patch)] * 4) / layer.patch**2
    down = sum(table[o : o + height, :, o : o + height] for o in range(layer.patch))
    return sum(down[:, o : o + width, :, o : o + width] for o in range(layer.patch))  # type: ignore
