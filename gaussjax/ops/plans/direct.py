"""The layer's plans that mix channels pixel by pixel.

Like all its plans, they take `(batch, *space, in)` inputs and `(basis, in / groups, out)` weights.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax

from gaussjax.ops.arguments import working_dtype
from gaussjax.ops.axis_map import AxisMap
from gaussjax.ops.basis import Basis, multi_indices, outer_products
from gaussjax.ops.dense import flax_layout
from gaussjax.ops.filters import apply_maps
from gaussjax.ops.plans import choice
from gaussjax.ops.plans.axis import apply_filter, multiply_axis
from gaussjax.ops.plans.job import Job, combine


def conv(x: jax.Array, weights: jax.Array, basis: Basis, job: Job) -> jax.Array:
    """Smooths, then runs one small dense convolution built from the weights."""
    margin = basis.stencils[0].shape[1] // 2
    smoothing = {
        axis: AxisMap.convolution(taps, x.shape[axis], job.mode, margin=margin)
        for axis, taps in enumerate(basis.gaussians, start=1)
    }
    stencils = outer_products(tuple(stencil[:, ::-1] for stencil in basis.stencils))
    kernel = combine(stencils, weights.astype(working_dtype(x.dtype))).astype(x.dtype)
    return lax.conv_general_dilated(
        apply_maps(x, smoothing),
        kernel,
        job.strides,
        "VALID",
        dimension_numbers=flax_layout(basis.ndim),
        feature_group_count=job.groups,
        precision=job.precision,
    )


def bank(
    x: jax.Array, weights: jax.Array, basis: Basis, job: Job, method: str = "auto"
) -> jax.Array:
    """Filters the input with each member of the basis, then mixes the copies in one product."""
    batch, *space, _ = x.shape
    maps = [
        [AxisMap.convolution(row, size, job.mode, stride=stride) for row in taps]
        for taps, size, stride in zip(basis.taps, space, job.strides, strict=True)
    ]
    members = multi_indices(basis.order, basis.ndim)
    wide = x.astype(working_dtype(x.dtype))
    if method == "auto" and choice.is_tiny(space):
        copies = _filter_at_once(wide, maps, members)
    else:
        copies = _filter_by_axis(wide, maps, members, method)
    shape = (batch, *(axis_maps[0].length for axis_maps in maps))
    copies = copies.astype(x.dtype).reshape(*shape, len(members), job.groups, weights.shape[1])
    grouped = weights.reshape(*weights.shape[:2], job.groups, -1)
    mixed = jnp.einsum("...kgi,kigo->...go", copies, grouped, precision=job.precision)
    return mixed.reshape(*shape, weights.shape[-1])


def _filter_at_once(
    x: jax.Array, maps: list[list[AxisMap]], members: list[tuple[int, ...]]
) -> jax.Array:
    """Applies the whole basis as one Kronecker matrix."""
    batch, *space, channels = x.shape
    factors = [
        [axis_map.folded(size).matrix(size)[0] for axis_map in axis_maps]
        for axis_maps, size in zip(maps, space, strict=True)
    ]
    matrices = [
        functools.reduce(jnp.kron, [factors[axis][order] for axis, order in enumerate(member)])
        for member in members
    ]
    pixels = math.prod(space)
    matrix = jnp.stack(matrices, axis=1).reshape(-1, pixels).astype(x.dtype)
    return multiply_axis(matrix, x.reshape(batch, pixels, channels))


def _filter_by_axis(
    x: jax.Array, maps: list[list[AxisMap]], members: list[tuple[int, ...]], method: str
) -> jax.Array:
    """Filters one axis at a time, sharing the passes that members have in common."""
    copies: dict[tuple[int, ...], jax.Array] = {(): x}
    for axis, axis_maps in enumerate(maps, start=1):
        copies = {
            orders: apply_filter(copies[orders[:-1]], axis_maps[orders[-1]], axis, method)
            for orders in dict.fromkeys(member[:axis] for member in members)
        }
    return jnp.stack([copies[member] for member in members], axis=-2)
