import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from gaussjax import dense_kernel, filter_bank, gauss_conv
from tests import reference as ref

GENERAL = ["auto", "conv", "bank", "fft"]
PLANS = [*GENERAL[1:], "winograd", "spectral"]
CASES = [(m, mode) for m in PLANS for mode in ref.MODES if m != "spectral" or mode == "wrap"]


def check(shape, sigma, *, mode, order=2, derivatives="sobel", strides=1, dtype="float32", **more):
    ndim = len(shape) - 2
    kernels = ref.bank(sigma, order, ndim, derivatives)
    x = jnp.asarray(ref.noise(*shape), dtype)
    w = jnp.asarray(ref.weights(len(kernels), shape[-1], 3), dtype)
    options = {"order": order, "ndim": ndim, "derivatives": derivatives, "strides": strides}
    actual = gauss_conv(x, w, sigma, mode=mode, **options, **more)
    expected = ref.layer(x, w, kernels, mode, strides)
    ref.assert_agrees(actual, expected, ref.kernel_norm(w, kernels), x, dtype)


@pytest.mark.parametrize("derivatives", ["sobel", "analytic"])
@pytest.mark.parametrize(("order", "ndim"), [(0, 2), (1, 1), (2, 2), (3, 3), (4, 2)])
def test_filter_bank(order, ndim, derivatives):
    sigma = (0.763, 1.4, 1.1)[:ndim]
    actual = filter_bank(sigma, order=order, ndim=ndim, derivatives=derivatives)
    assert len(actual) == math.comb(order + ndim, ndim)
    ref.assert_close(actual, ref.bank(sigma, order, ndim, derivatives), 1e-6)


def test_both_kinds_of_derivative_converge_at_large_sigma():
    sobel = filter_bank(8.0, order=6, ndim=1, radius=60)
    ref.assert_close(
        sobel, filter_bank(8.0, order=6, ndim=1, radius=63, derivatives="analytic"), 0.05
    )


@pytest.mark.parametrize(("method", "mode"), CASES)
def test_values_and_gradients_match_dense_matrices(method, mode):
    x, w, cotangent = ref.noise(2, 9, 10, 3), ref.weights(6, 3, 4), ref.weights(2, 9, 10, 4)
    kernels = ref.bank((0.763, 1.2))
    matrices, flat = ref.operator(kernels, (9, 10), mode), x.reshape(2, 90, 3)

    @jax.jit
    def run(x, w):
        y, pull = jax.vjp(lambda *a: gauss_conv(*a, (0.763, 1.2), mode=mode, method=method), x, w)
        return y, *pull(cotangent)

    y, dx, dw = run(x, w)
    expected = np.einsum("khwp,bpi,kio->bhwo", matrices, flat, w, optimize=True)
    ref.assert_agrees(y, expected, ref.kernel_norm(w, kernels), x)
    pulled = np.einsum("khwp,bhwo->kbpo", matrices, cotangent)
    ref.assert_close(dx, np.einsum("kbpo,kio->bpi", pulled, w).reshape(x.shape))
    ref.assert_close(dw, np.einsum("kbpo,bpi->kio", pulled, flat))


@pytest.mark.parametrize(("method", "mode"), CASES)
def test_maps_smaller_than_the_filter(method, mode):
    check((2, 2, 1, 2), 1.9, mode=mode, method=method)


@pytest.mark.parametrize("method", PLANS)
@pytest.mark.parametrize(("dtype", "sigma"), [("float64", 2), ("float32", 2), ("bfloat16", 1)])
def test_precisions_at_the_largest_sigma_that_every_plan_takes(dtype, sigma, method):
    with jax.enable_x64(dtype == "float64"):
        check((2, 12, 11, 1), sigma, mode="wrap", method=method, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("method", ["auto", "fft", "spectral"])
def test_second_derivatives_stay_accurate_at_large_sigma(method, dtype):
    x, w = jnp.asarray(1 + ref.noise(1, 24, 24, 1) / 8, dtype), np.eye(6)[3].reshape(6, 1, 1)
    kernels = ref.bank(20.0)
    actual = gauss_conv(x, jnp.asarray(w, dtype), 20.0, mode="wrap", method=method)
    ref.assert_agrees(actual, ref.layer(x, w, kernels, "wrap"), abs(kernels[3]).sum(), x, dtype)


@pytest.mark.parametrize("method", [*GENERAL, "winograd"])
@pytest.mark.parametrize("shape", [(2, 301, 2), (1, 5, 6, 7, 2)])
def test_one_and_three_dimensions(shape, method):
    check(shape, 0.9, mode="mirror", method=method)


@pytest.mark.parametrize("method", GENERAL)
@pytest.mark.parametrize(("space", "strides"), [((7, 8), 2), ((13, 170), (1, 3))])
def test_strides_sample_from_zero(space, strides, method):
    check((2, *space, 2), 0.763, mode="nearest", strides=strides, method=method)


@pytest.mark.parametrize("space", [(1, 1), (1, 6), (2, 2), (3, 8), (4, 4), (6, 5), (7, 7)])
def test_spectral_plan_on_even_and_odd_sizes(space):
    check((2, *space, 2), 0.763, mode="wrap", method="spectral", order=3, derivatives="analytic")


@pytest.mark.parametrize(("order", "width"), [(1, 9), (2, 9), (2, 17)])
def test_winograd_plan_on_a_long_axis(order, width):
    check((1, 203, width, 2), 0.763, mode="reflect", method="winograd", order=order)


@given(
    space=st.lists(st.integers(1, 20), min_size=1, max_size=2),
    batch=st.sampled_from([1, 40]),
    sigma=st.floats(0.3, 5),
    order=st.integers(0, 4),
    strides=st.integers(1, 3),
    mode=st.sampled_from(ref.MODES),
    derivatives=st.sampled_from(["sobel", "analytic"]),
)
def test_auto_matches_the_reference_on_any_case(space, batch, sigma, **options):
    check((batch, *space, 2), sigma, **options)


@pytest.mark.parametrize("method", GENERAL)
@pytest.mark.parametrize("space", [(4, 4), (9, 9)])
def test_groups(space, method):
    x, w, kernels = ref.noise(2, *space, 4), ref.weights(6, 2, 6), ref.bank(1.0)
    halves = zip(np.split(x, 2, -1), np.split(w, 2, -1), strict=True)
    expected = np.concatenate([ref.layer(*half, kernels, "constant") for half in halves], -1)
    ref.assert_close(gauss_conv(x, w, 1.0, feature_group_count=2, method=method), expected)


@pytest.mark.parametrize("batch", [(), (2, 3), (0,)])
def test_any_number_of_batch_axes(batch):
    x, w = ref.noise(5, 6, 2), ref.weights(6, 2, 3)
    expected = ref.layer(x[None], w, ref.bank(1.0), "constant")[0]
    actual = gauss_conv(np.broadcast_to(x, batch + x.shape), w, 1.0)
    np.testing.assert_allclose(actual, np.broadcast_to(expected, batch + expected.shape), atol=1e-5)


@pytest.mark.parametrize("method", PLANS)
def test_derivatives_in_sigma_match_reference_differences(method):
    x, w, step = ref.noise(1, 5, 6, 2).astype(float), ref.weights(6, 2, 2).astype(float), 1e-4
    banks = [ref.bank(0.9 + d, radius=4) for d in (-step, 0, step)]
    low, mid, high = (ref.layer(x, w, kernels, "wrap") for kernels in banks)
    with jax.enable_x64():
        first = jax.jacrev(lambda s: gauss_conv(x, w, s, radius=4, mode="wrap", method=method))
        ref.assert_close(jax.jit(first)(0.9), (high - low) / (2 * step), 1e-6)
        ref.assert_close(jax.jit(jax.jacfwd(first))(0.9), (high - 2 * mid + low) / step**2, 1e-5)


def test_dense_kernel_goes_straight_into_lax():
    x, w = ref.noise(2, 8, 9, 2), ref.weights(6, 2, 3)
    layout = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(x, dense_kernel(w, 1.1), (1, 1), "SAME", dimension_numbers=layout)
    ref.assert_close(y, ref.layer(x, w, ref.bank(1.1), "constant"))


@pytest.mark.parametrize(("sigma", "space"), [(3.052, (32, 32)), (6.104, (32, 32)), (4, (21, 40))])
def test_dropped_frequencies_keep_the_bound_and_circular_covariance(sigma, space):
    def run(x, w):
        return gauss_conv(x, w, sigma, mode="wrap", truncate=6, tolerance=1e-3)

    impulse = np.zeros((1, *space, 1), np.float32)
    impulse[0, 0, 0] = 1
    kernels, each = ref.bank(sigma, radius=int(6 * sigma + 0.5)), np.eye(6, dtype="f4")[:, None]
    change = abs(run(impulse, each) - ref.layer(impulse, each, kernels, "wrap")).sum((0, 1, 2))
    shares = change / abs(kernels).sum((1, 2))
    assert 1e-5 < shares.max() <= 1e-3  # something was dropped, and no more than allowed

    x, w = ref.noise(2, *space, 2), ref.weights(6, 2, 3)
    ref.assert_close(run(np.roll(x, (1, 3), (1, 2)), w), np.roll(run(x, w), (1, 3), (1, 2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 1}, r"needs \(3, in, out\)"),
        ({"x": np.ones((1, 3, 8, 8))}, "put channels last"),
        ({"x": np.ones((8, 3))}, "2 spatial axes"),
        ({"sigma": 0}, "positive width"),
        ({"strides": 0}, "stride is 0"),
        ({"mode": "SAME"}, "use one of constant"),
        ({"derivatives": "exact"}, "use one of sobel"),
        ({"method": "spectral"}, "cannot compute this layer; use auto, bank"),
        ({"method": "winograd", "sigma": 9}, "cannot compute"),
        ({"tolerance": -1}, "tolerance is -1"),
    ],
)
def test_mistakes_are_named(options, message):
    good = {"x": np.ones((1, 8, 8, 3)), "weights": np.ones((6, 3, 2)), "sigma": 1.0}
    with pytest.raises(ValueError, match=message):
        gauss_conv(**good | options)


@pytest.mark.parametrize("method", ["winograd", "spectral"])
def test_a_large_input_is_recomputed_and_keeps_every_derivative(method):
    x, w = ref.noise(1, 32, 32, 64), ref.weights(6, 64, 2)

    def derivatives(method):
        def energy(x, w, sigma):
            return (gauss_conv(x, w, sigma, mode="wrap", radius=4, method=method) ** 2).mean()

        point = (x, w, jnp.float32(0.763))
        return jax.jit(lambda: jax.jvp(jax.grad(energy, (0, 1, 2)), point, point))()

    jax.tree.map(lambda a, b: ref.assert_close(a, b, 1e-4), *map(derivatives, (method, "conv")))

    def kept(x):
        _, pull = jax.vjp(lambda *a: gauss_conv(*a, 0.763, mode="wrap", method=method), x, w)
        return sum(np.size(array) for array in jax.tree.leaves(pull))

    assert kept(np.concatenate([x, x])) - kept(x) < 1.1 * x.size
