"""The Gaussian-derivative layer, as a pure function."""

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from gaussjax.ops.arguments import (
    as_floats,
    check_choice,
    per_axis,
    spatial_axes,
    strides_per_axis,
    whole_number,
    working_dtype,
)
from gaussjax.ops.basis import Basis, Derivatives, check_kernel_size, multi_indices, outer_products
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.plans import choice, direct, spectral, winograd
from gaussjax.ops.plans.job import Job, combine
from gaussjax.ops.plans.recompute import recomputing
from gaussjax.ops.taps import Radius, Sigma, is_traced

_PLANS: dict[str, Callable[..., jax.Array]] = {
    "conv": direct.conv,
    "bank": direct.bank,
    "fft": functools.partial(direct.bank, method="fft"),
    "winograd": winograd.winograd,
    "spectral": spectral.spectral,
}
METHODS = ("auto", *_PLANS)


class InapplicableMethodError(ValueError):
    """The plan that was asked for cannot compute this layer within tolerance."""


def gauss_conv(
    x: ArrayLike,
    weights: ArrayLike,
    sigma: Sigma,
    *,
    order: int = 2,
    ndim: int = 2,
    strides: int | Sequence[int] = 1,
    mode: Mode = "constant",
    derivatives: Derivatives = "sobel",
    truncate: float = 4.0,
    radius: Radius = None,
    feature_group_count: int = 1,
    precision: lax.PrecisionLike = None,
    tolerance: float = 0.0,
    method: str = "auto",
) -> jax.Array:
    """Convolves with learned combinations of a Gaussian and its derivatives.

    With `bank = filter_bank(sigma, ...)` and `x` extended once by the border rule,

        y[..., o] = Σ_k Σ_i weights[k, i, o] · (bank[k] ∗ x[..., i]),

    sampled at 0, stride, 2 · stride and so on.

    Args:
        x: Shape `(*batch, *space, in)`, with any number of batch axes.
        weights: Shape `(basis, in / feature_group_count, out)`.
        sigma: Width in pixels, one value or one for each axis. May be traced if `radius` is given.
        order: The highest total number of derivatives.
        ndim: Number of spatial axes.
        strides: One value, or one for each axis.
        mode: Border rule: `constant`, `nearest`, `reflect`, `mirror` or `wrap`.
        derivatives: `sobel` or `analytic`, as in `filter_bank`.
        truncate: The Gaussian ends at this many sigmas.
        radius: The Gaussian's taps on each side of the centre. Overrides `truncate`.
        feature_group_count: Number of channel groups, as in `lax.conv_general_dilated`.
        precision: Precision of the channel mixing, as in `lax.conv_general_dilated`.
        tolerance: If positive, the `spectral` plan may drop the frequencies that a wide Gaussian
            removes anyway, changing each basis kernel by at most this share of its ℓ1 norm.
        method: `auto`, `conv`, `bank`, `fft`, `winograd` or `spectral`.

    Returns:
        Shape `(*batch, *ceil(space / strides), out)`, in the common type of `x` and `weights`.

    >>> gauss_conv(jnp.ones((4, 9, 9, 3)), jnp.ones((6, 3, 8)), 0.763, strides=2).shape
    (4, 5, 5, 8)
    """
    x, weights = as_floats(x), as_floats(weights)
    _check_weights(weights, order, ndim)
    space = tuple(x.shape[axis] for axis in spatial_axes(x, ndim))
    groups = whole_number("feature_group_count", feature_group_count, minimum=1)
    if x.shape[-1] != weights.shape[1] * groups or weights.shape[2] % groups or 0 in space:
        raise ValueError(
            f"An input of shape {x.shape} does not fit weights of shape {weights.shape} in "
            f"{groups} group(s); put channels last, and use weights (basis, in / groups, out)."
        )
    check_mode(mode)
    check_choice("method", method, METHODS)
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance is {tolerance}; use 0 for exact results, or about 1e-3.")

    basis = Basis.create(sigma, order, ndim, derivatives, truncate, radius)
    sigmas = per_axis("sigma", sigma, ndim)
    traced = any(map(is_traced, sigmas))
    largest = max(len(taps.T) - 1 for taps in basis.gaussians or basis.taps) / 8
    job = Job(
        mode=mode,
        strides=strides_per_axis(strides, ndim),
        groups=groups,
        precision=precision,
        sigma=math.ceil(largest if traced else max(map(float, sigmas))),
        cutoffs=None,
    )
    if tolerance and not traced and "spectral" in choice.layer_methods(space, x.dtype, basis, job):
        job = job._replace(cutoffs=spectral.cutoffs(basis, space, tolerance))
    return _run(x, weights, basis, job, method)


@functools.partial(jax.jit, static_argnames=("job", "method"))
def _run(x: jax.Array, weights: jax.Array, basis: Basis, job: Job, method: str) -> jax.Array:
    dtype = jnp.result_type(x, weights)
    batch, sample = x.shape[: -basis.ndim - 1], x.shape[-basis.ndim - 1 :]
    x = x.astype(dtype).reshape(math.prod(batch), *sample)
    possible = choice.layer_methods(sample[:-1], dtype, basis, job)
    if method == "auto":
        method = choice.layer_method(x.shape, weights.shape, possible, job)
    elif method not in possible:
        raise InapplicableMethodError(
            f"method {method!r} cannot compute this layer; use auto, {', '.join(possible)}."
        )
    plan: Callable[..., jax.Array] = functools.partial(_PLANS[method], job=job)
    if choice.should_recompute(method, sample):
        plan = recomputing(plan)
    y = plan(x, weights.astype(dtype), basis)
    return y.reshape(*batch, *y.shape[1:])


def dense_kernel(
    weights: ArrayLike,
    sigma: Sigma,
    *,
    order: int = 2,
    ndim: int = 2,
    derivatives: Derivatives = "sobel",
    truncate: float = 4.0,
    radius: Radius = None,
) -> jax.Array:
    """Returns the ordinary kernel that `gauss_conv` applies with the same arguments.

    It is laid out as in Flax, `(*support, in / groups, out)`, and reversed for correlation, so it
    goes straight into `nnx.Conv` or `lax.conv_general_dilated`.
    """
    weights = as_floats(weights)
    _check_weights(weights, order, ndim)
    basis = Basis.create(sigma, order, ndim, derivatives, truncate, radius)
    check_kernel_size(basis.taps, weights[0].size)
    kernels = outer_products(tuple(taps[:, ::-1] for taps in basis.taps))
    return combine(kernels, weights.astype(working_dtype(weights.dtype))).astype(weights.dtype)


def _check_weights(weights: jax.Array, order: int, ndim: int) -> None:
    size = len(multi_indices(order, ndim))
    if weights.ndim != 3 or len(weights) != size:
        raise ValueError(
            f"The weights have shape {weights.shape}; order {order} in {ndim}-D needs "
            f"({size}, in, out). Change the weights, order or ndim."
        )
