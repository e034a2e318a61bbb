import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gaussjax import fft_convolve, gaussian_filter
from tests import reference as ref

METHODS = ["auto", "stencil", "matrix", "fft"]


def check(x, sigma, order=0, method="auto", dtype="float32", **options):
    x = jnp.asarray(x, dtype)
    count = len(options.get("axes", x.shape))
    columns = (np.broadcast_to(v, count).tolist() for v in (sigma, order, options.get("radius")))
    norm = math.prod(np.abs(ref.taps(*row)).sum() for row in zip(*columns, strict=True))
    expected = ndimage.gaussian_filter(np.asarray(x, np.float64), sigma, order, **options)
    actual = gaussian_filter(x, sigma, order, method=method, **options)
    ref.assert_agrees(actual, expected, norm, x, dtype)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", ref.MODES)
def test_matches_scipy_with_per_axis_settings(mode, method):
    check(ref.noise(13, 3, 18), (1.3, 0, 0.6), (1, 2, 2), method, mode=mode)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", ref.MODES)
def test_filter_wider_than_the_image(mode, method):
    check(ref.noise(1, 2, 5), (2.0, 3.0, 9.0), (0, 1, 2), method, mode=mode)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_other_precisions(dtype, method):
    with jax.enable_x64(dtype == "float64"):
        check(ref.noise(12, 17), 1.7, (0, 2), method, dtype)


@pytest.mark.parametrize("method", ["auto", "matrix", "fft"])
@pytest.mark.parametrize(
    ("shape", "sigma"), [((9001, 1), 3), ((701, 70), 5), ((1300, 3), 24), ((600, 2), 300)]
)
def test_long_axes_are_filtered_in_blocks(shape, sigma, method):
    check(ref.noise(*shape), sigma, 1, method, axes=(0,))


@given(
    axes=st.lists(
        st.tuples(
            st.integers(1, 40),
            st.floats(0.2, 12) | st.just(0.0),
            st.integers(0, 4),
            st.sampled_from(ref.MODES),
        ),
        min_size=1,
        max_size=3,
    ),
    method=st.sampled_from(["auto", "matrix", "fft"]),
)
def test_matches_scipy_on_any_case(axes, method):
    shape, sigma, order, mode = zip(*axes, strict=True)
    check(ref.noise(*shape), sigma, order, method, mode=mode)


def test_axes_in_any_order_radius_and_truncate():
    x = ref.noise(6, 7, 8, 2)
    check(x, (1.0, 2.0), (1, 0), axes=(-2, 0), radius=(2, 5), mode=("wrap", "nearest"))
    ref.assert_close(gaussian_filter(x, 2, truncate=1), ndimage.gaussian_filter(x, 2, truncate=1))


def test_integers_are_filtered_as_floats():
    x = np.arange(250, 256, dtype=np.uint8)
    ref.assert_close(gaussian_filter(x, 1.0), ndimage.gaussian_filter(x.astype(float), 1.0))


def test_empty_input():
    assert gaussian_filter(np.ones((0, 4)), 1.0).shape == (0, 4)


@pytest.mark.parametrize("order", [0, 2])
def test_zero_and_tiny_traced_sigma_stay_finite(order):
    x = ref.noise(8)
    run = jax.jit(jax.value_and_grad(lambda s: gaussian_filter(x, s, order, radius=3)[2]))
    assert run(0.0) == (x[2], 0)
    assert np.isfinite(run(1e-6)).all()


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("mode", ref.MODES)
def test_jacobian_is_the_dense_matrix(mode, method):
    jacobian = jax.jacrev(lambda x: gaussian_filter(x, 1.5, 1, mode=mode, method=method))
    expected = ndimage.gaussian_filter1d(np.eye(9), 1.5, axis=0, order=1, mode=mode)
    ref.assert_close(jax.jit(jacobian)(ref.noise(9)), expected)


@pytest.mark.parametrize("method", METHODS[1:])
def test_derivatives_in_sigma_match_scipy_differences(method):
    x, step = ref.noise(5, 14).astype(float), 1e-4
    low, mid, high = (ndimage.gaussian_filter(x, 1.2 + d, 1, radius=6) for d in (-step, 0, step))
    with jax.enable_x64():
        first = jax.jacrev(lambda s: gaussian_filter(x, s, 1, radius=6, method=method))
        ref.assert_close(jax.jit(first)(1.2), (high - low) / (2 * step), 1e-6)
        ref.assert_close(jax.jit(jax.jacfwd(first))(1.2), (high - 2 * mid + low) / step**2, 1e-5)


def test_stencil_keeps_nan_as_local_as_scipy():
    x = ref.noise(40)
    x[20] = np.nan
    actual = gaussian_filter(x, 1.0, method="stencil")
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(ndimage.gaussian_filter(x, 1.0)))


@pytest.mark.parametrize("sigma", [1, 12, 100, 50_000])
def test_memory_follows_the_input_on_a_long_axis(sigma):
    x = jax.ShapeDtypeStruct((40_960, 8), jnp.float32)
    compiled = jax.jit(lambda x: gaussian_filter(x, sigma, axes=0)).lower(x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20 * 4 * x.size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1}, "sigma is -1"),
        ({"sigma": float("nan")}, "sigma is nan"),
        ({"sigma": (1, 2, 3)}, "3 values for 2 axes"),
        ({"sigma": 1e9}, "past the limit"),
        ({"sigma": 1, "order": -1}, "order is -1"),
        ({"sigma": 1, "order": 0.5}, "whole number"),
        ({"sigma": 1, "mode": "symmetric"}, "use one of constant"),
        ({"sigma": 1, "method": "fast"}, "use one of auto"),
        ({"sigma": 1, "axes": (0, 0)}, "repeated axis"),
        ({"sigma": 1, "axes": 2}, "out of bounds"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gaussian_filter(np.ones((4, 4)), **options)


def test_traced_sigma_asks_for_a_radius():
    with pytest.raises(ValueError, match="static radius"):
        jax.jit(gaussian_filter)(np.ones(4), 1.0)


@pytest.mark.parametrize("mode", ref.MODES)
def test_fft_convolve_matches_scipy_for_even_and_odd_kernels(mode):
    x, kernel = ref.noise(9, 2, 8), ref.weights(4, 3)
    expected = ndimage.convolve(x.astype(float), kernel.T[:, None], mode=mode)
    ref.assert_agrees(
        fft_convolve(x, kernel, axes=(2, 0), mode=mode), expected, abs(kernel).sum(), x
    )


@pytest.mark.parametrize("dtype", ref.TOLERANCE)
@pytest.mark.parametrize("mode", ref.MODES)
def test_fft_convolve_with_a_kernel_larger_than_the_input(mode, dtype):
    with jax.enable_x64(dtype == "float64"):
        x, kernel = jnp.asarray(ref.noise(3, 4), dtype), ref.weights(15, 11).astype(float)
        expected = ref.convolve(np.asarray(x, float), kernel, mode)
        ref.assert_agrees(fft_convolve(x, kernel, mode=mode), expected, abs(kernel).sum(), x, dtype)


def test_fft_convolve_in_four_dimensions():
    x, kernel = ref.noise(4, 5, 3, 4), ref.weights(3, 2, 3, 1)
    ref.assert_close(fft_convolve(x, kernel), ndimage.convolve(x, kernel))


def test_fft_convolve_refuses_a_kernel_of_the_wrong_rank():
    with pytest.raises(ValueError, match=r"shape \(3,\) for axes \(0, 1\)"):
        fft_convolve(np.ones((4, 4)), np.ones(3))
