"""A weighted sum of shifted slices, whose gradient is another such sum.

JAX's own gradient pads each slice back to full length, and XLA then keeps a copy of the array for
every tap. A `custom_vjp` would avoid that but forbid forward mode, so tangents get a primitive.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def _sum(x: jax.Array, weights: jax.Array, step: int) -> jax.Array:
    width = weights.shape[-1]
    length = x.shape[-1] - (width - 1) * step
    terms = (
        weights[..., tap, None] * lax.slice_in_dim(x, tap * step, tap * step + length, axis=-1)
        for tap in range(width)
    )
    return functools.reduce(jnp.add, terms)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def sliding_sum(x: jax.Array, weights: jax.Array, step: int) -> jax.Array:
    """Returns `y[..., i] = Σ_j weights[..., j] · x[..., i + j · step]`, wherever all taps fit.

    `weights` has the rank and the type of `x`, and its leading axes broadcast to those of `x`.
    """
    return _sum(x, weights, step)


@functools.partial(sliding_sum.defjvp, symbolic_zeros=True)
def _derivative(step: int, primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    (x, weights), (dx, dweights), terms = primals, tangents, []
    if not isinstance(dx, SymbolicZero):
        terms.append(_linear.bind(dx, weights, step=step))
    if not isinstance(dweights, SymbolicZero):
        terms.append(_sum(x, dweights, step))
    return sliding_sum(x, weights, step), functools.reduce(jnp.add, terms)


def _transposed(cotangent: Any, _: Any, weights: jax.Array, *, step: int) -> tuple:
    if isinstance(cotangent, ad.Zero):
        return None, None
    reach = (weights.shape[-1] - 1) * step
    padded = jnp.pad(cotangent, [(0, 0)] * (cotangent.ndim - 1) + [(reach, reach)])
    return sliding_sum(padded, weights[..., ::-1], step), None


def _batched(operands: tuple, axes: tuple, *, step: int) -> tuple[jax.Array, int]:
    x, weights = (
        a[None] if axis is None else jnp.moveaxis(a, axis, 0)
        for a, axis in zip(operands, axes, strict=True)
    )
    x = jnp.broadcast_to(x, (weights.shape[0], *x.shape[1:])) if axes[0] is None else x
    return _linear.bind(x, weights, step=step), 0


def _output(x: Any, weights: Any, *, step: int) -> Any:
    return x.update(shape=(*x.shape[:-1], x.shape[-1] - (weights.shape[-1] - 1) * step))


_linear = Primitive("sliding_sum")
_linear.def_impl(_sum)
_linear.def_abstract_eval(_output)
mlir.register_lowering(_linear, mlir.lower_fun(_sum, multiple_results=False))
ad.defjvp(
    _linear,
    lambda dx, _, weights, step: _linear.bind(dx, weights, step=step),
    lambda dweights, x, _, step: _sum(x, dweights, step),
)
ad.primitive_transposes[_linear] = _transposed
batching.primitive_batchers[_linear] = _batched
