"""The stencil's own derivative rules, against a dense matrix."""

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from jax.sharding import Mesh, PartitionSpec
from jax.test_util import check_grads

import gaussjax
from gaussjax.ops.plans.sliding import sliding_sum
from tests import reference as ref


@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 5))
def test_both_jacobians_are_the_banded_matrix(width, step, length):
    taps, size = ref.weights(width), length + (width - 1) * step
    matrix = sum(tap * np.eye(length, size, j * step) for j, tap in enumerate(taps))
    for jacobian in (jax.jacfwd, jax.jacrev):
        found = jax.jit(jacobian(lambda x: sliding_sum(x, taps, step)))(ref.noise(size))
        ref.assert_close(found, matrix)


def test_derivatives_of_any_order_and_mode_with_only_the_taps_mapped():
    function = jax.vmap(lambda x, taps: jnp.sin(sliding_sum(x, taps, 2)), (None, 0))
    with jax.enable_x64():
        operands = jnp.asarray(ref.noise(2, 9), float), jnp.asarray(ref.weights(2, 1, 3), float)
        check_grads(jax.jit(function), operands, order=2)


def pull(x, sigma):
    options = {"axes": (1, 2), "mode": "wrap", "method": "stencil"}
    return jax.vjp(lambda x: gaussjax.gaussian_filter(x, sigma, **options), x)[1](x)[0]


def test_a_gradients_memory_does_not_grow_with_the_taps():
    x = ref.noise(2, 200, 200, 3)
    program = jax.jit(pull, static_argnums=1).lower(x, 4.0).compile()
    assert program.memory_analysis().temp_size_in_bytes < 5 * x.nbytes


def test_a_gradient_under_shard_map():
    x, rows = ref.noise(2, 9, 8, 3), PartitionSpec("rows")
    mesh = Mesh(np.array(jax.devices()[:1]), ("rows",))
    found = jax.jit(jax.shard_map(lambda x: pull(x, 1.0), mesh=mesh, in_specs=rows, out_specs=rows))
    ref.assert_close(found(x), gaussjax.gaussian_filter(x, 1.0, axes=(1, 2), mode="wrap"))
