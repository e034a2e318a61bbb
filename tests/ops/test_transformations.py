"""Every pure function, under each of JAX's transformations."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import gaussjax
from gaussjax.ops.plans.recompute import recomputing
from tests import reference as ref

W = ref.weights(6, 2, 2)


def smooth(x, sigma, method):
    return gaussjax.gaussian_filter(x, sigma, (0, 1), axes=(1, 2), radius=2, method=method)


def layer(x, sigma, method):
    return gaussjax.gauss_conv(x, W.astype(x.dtype), sigma, radius=2, mode="wrap", method=method)


def convolve(x, sigma):
    kernel = gaussjax.filter_bank(sigma, radius=2, derivatives="analytic")[4]
    return gaussjax.fft_convolve(x, kernel, axes=(1, 2), mode="mirror")


FUNCTIONS = {
    **{f"filter-{m}": functools.partial(smooth, method=m) for m in ("stencil", "matrix", "fft")},
    **{
        f"layer-{m}": functools.partial(layer, method=m)
        for m in ("auto", "conv", "bank", "fft", "winograd", "spectral")
    },
    "layer-recomputed": lambda x, sigma: recomputing(functools.partial(layer, method="winograd"))(
        x, jnp.asarray(sigma)
    ),
    "fft_convolve": convolve,
    "downsample": functools.partial(gaussjax.gaussian_downsample, radius=2),
    "upsample": functools.partial(gaussjax.gaussian_upsample, radius=2),
}
pytestmark = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def test_jit_and_vmap_over_input_and_sigma(function):
    x, sigmas = ref.noise(2, 3, 9, 8, 2), np.array([0.7, 0.9], np.float32)
    expected = [function(batch, float(sigma)) for batch, sigma in zip(x, sigmas, strict=True)]
    ref.assert_close(jax.jit(jax.vmap(function))(x, sigmas), expected)


def test_second_derivatives_in_input_and_sigma(function):
    with jax.enable_x64():
        x = jnp.asarray(ref.noise(1, 4, 5, 2), float)
        gradient = jax.grad(lambda *args: jnp.sin(function(*args)).sum(), (0, 1))
        check_grads(jax.jit(gradient), (x, 0.8), order=1, modes=["rev"])


def test_bfloat16_values_and_gradients(function):
    x = jnp.asarray(ref.noise(3, 9, 8, 2), jnp.bfloat16)
    run = jax.jit(jax.value_and_grad(lambda x: jnp.square(function(x, 0.8)).sum()))
    for low, high in zip(run(x), run(x.astype(jnp.float32)), strict=True):
        assert low.dtype == jnp.bfloat16
        ref.assert_close(low, high, 3e-2)


def test_exports_for_accelerators_with_a_symbolic_batch(function):
    shape = jax.export.symbolic_shape("batch, 9, 8, 2")
    run = jax.jit(jax.value_and_grad(lambda *args: jnp.square(function(*args)).sum(), (0, 1)))
    exported = jax.export.export(run, platforms=["cpu", "cuda", "tpu"])(
        jax.ShapeDtypeStruct(shape, jnp.float32), jax.ShapeDtypeStruct((), jnp.float32)
    )
    x = ref.noise(3, 9, 8, 2)
    value, _ = exported.call(x, np.float32(0.8))
    ref.assert_close(value, jnp.square(function(x, 0.8)).sum())
