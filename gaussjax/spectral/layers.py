"""Which parameters are linear layers, and what operator each stands for."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import strides_per_axis
from gaussjax.ops.borders import Mode
from gaussjax.ops.plans.job import combine
from gaussjax.spectral import flattened
from gaussjax.spectral.convolution import basis_bound, conv_norm

Norm = Literal["flattened", "operator"]
Arrays = Mapping[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class Layer:
    """How to read one `(..., in, out)` kernel.

    Attributes:
        basis: For the coefficients of a `GaussConv`: maps all parameters, by name, to its
            `(members, *taps)` filters, for correlation.
        input_size: The map that a convolution acts on. Only its operator norm needs this.
        mode: Its border rule.
        strides: Its strides.
    """

    basis: Callable[[Arrays], jax.Array] | None = None
    input_size: tuple[int, ...] | None = None
    mode: Mode = "constant"
    strides: int | tuple[int, ...] = 1

    def norm(self, kernel: jax.Array, params: Arrays, norm: Norm) -> jax.Array:
        """Returns the exact flattened norm, or an upper bound on the operator norm."""
        if norm == "flattened" or kernel.ndim == 2:
            return flattened.matrix_norm(self._matrix(kernel, params))
        if self.input_size is None:
            raise ValueError(
                "A convolution's operator norm depends on its input; describe the layers with "
                "gaussjax.models.linear_layers(model, images). For grouped or dilated ones, use "
                "the flattened norm."
            )
        size, strides = self.input_size, strides_per_axis(self.strides, len(self.input_size))
        if self.basis is not None:
            return basis_bound(self.basis(params), kernel, size, strides, self.mode)
        return conv_norm(kernel, size, mode=self.mode, strides=strides, method="bound")

    def project(
        self, kernel: jax.Array, params: Arrays, norm: Norm, radius: ArrayLike
    ) -> jax.Array:
        """Returns the kernel with that norm brought within `radius`."""
        if norm == "operator" and kernel.ndim > 2:
            scale = radius / jnp.maximum(self.norm(kernel, params, norm), radius)
            return (kernel * scale).astype(kernel.dtype)
        if self.basis is None:
            return flattened.project(kernel, radius)
        return flattened.shrink_outputs(kernel, self._matrix(kernel, params), radius)

    def _matrix(self, kernel: jax.Array, params: Arrays) -> jax.Array:
        """Has the flattened dense kernel's singular values, with a row for each member only."""
        if self.basis is None:
            return kernel
        filters = self.basis(params).reshape(len(kernel), -1).T
        frame = jax.lax.stop_gradient(jnp.linalg.qr(filters)[0])
        return combine(jnp.matmul(filters.T, frame, precision="highest"), kernel)


def named(params: Any) -> dict[str, jax.Array]:
    """Returns the leaves of any tree, NNX's included, by paths such as `head/kernel`."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value"): leaf
        for path, leaf in jax.tree.leaves_with_path(params)
    }


def layers_of(params: Any) -> dict[str, Layer]:
    """Reads each array with two or more axes as an ordinary kernel, with its outputs last."""
    return {name: Layer() for name, leaf in named(params).items() if leaf.ndim >= 2}


def resolve(params: Any, layers: Mapping[str, Layer] | None) -> Mapping[str, Layer]:
    """Returns the layers, having checked that they are those of `params`."""
    arrays = named(params)
    if layers is None:
        if unclear := [name for name, leaf in arrays.items() if leaf.ndim == 3]:
            raise ValueError(
                f"{unclear[0]!r} may be a 1-D kernel or the coefficients of a GaussConv; pass "
                "layers=gaussjax.models.linear_layers(model), or spectral.layers_of(params)."
            )
        return layers_of(params)
    if missing := [name for name in layers if name not in arrays]:
        raise ValueError(f"The parameters have no {missing[0]!r}; describe this model's layers.")
    return layers
