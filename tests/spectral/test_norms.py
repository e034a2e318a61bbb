import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from gaussjax import models, nn, spectral
from gaussjax.ops.dense import correlate
from tests import reference as ref


def explicit(kernel, size, mode, stride):
    """The convolution's matrix, from NumPy's padding and a sum over taps."""
    taps, inputs = kernel.shape[:-2], np.prod(size) * kernel.shape[-2]
    basis = np.eye(inputs).reshape(inputs, *size, -1)
    margins = [(0, 0), *[((k - 1) // 2, k // 2) for k in taps], (0, 0)]
    padded = np.pad(basis, margins, ref.NUMPY_MODES[mode])
    return sum(
        padded[:, *(slice(t, t + n, stride) for t, n in zip(tap, size, strict=True))] @ kernel[tap]
        for tap in itertools.product(*map(range, taps))
    ).reshape(inputs, -1)


def singular_values(kernel):
    return np.linalg.svd(np.reshape(kernel, (-1, kernel.shape[-1])), compute_uv=False)


@pytest.mark.parametrize(
    ("shape", "size", "mode", "stride"),
    [
        ((3, 3, 2, 3), (9, 8), "constant", 1),
        ((3, 2, 3, 2), (6, 4), "wrap", 2),
        ((3, 3, 2, 2), (5, 5), "wrap", 2),
        ((5, 2, 3), (7,), "nearest", 3),
        ((5, 1, 2), (2,), "mirror", 1),
    ],
)
def test_each_method_keeps_its_promise(shape, size, mode, stride):
    kernel, methods = ref.weights(*shape), ["exact", "estimate", "bound", "quick-bound"]
    norm = np.linalg.norm(explicit(kernel, size, mode, stride), 2)
    exact, estimate, bound, quick = (
        spectral.conv_norm(kernel, size, mode=mode, strides=stride, method=m) / norm
        for m in methods
    )
    assert [exact, estimate] == pytest.approx([1, 1], abs=1e-4)
    assert 1 - 1e-5 <= bound <= quick * (1 + 1e-5)


def test_the_box_filter_has_its_closed_form_on_a_large_map():
    norm = spectral.conv_norm(np.ones((3, 3, 1, 1)), (40, 40), mode="constant")
    assert norm == pytest.approx((1 + 2 * np.cos(np.pi / 41)) ** 2, rel=1e-4)


@pytest.mark.parametrize("method", ["estimate", "bound"])
def test_gradients_are_finite_at_zero_and_right_at_the_identity(method):
    slope = jax.jit(jax.grad(lambda k: spectral.conv_norm(k, 4, mode="constant", method=method)))
    identity = np.pad(np.eye(3, dtype="f4")[None], ((1, 1), (0, 0), (0, 0)))
    assert not np.any(slope(0 * identity))
    assert np.vdot(slope(identity), identity) == pytest.approx(1, abs=1e-4)  # Euler's identity


@pytest.mark.parametrize("method", ["winograd", "patches", "matrix", "conv"])
def test_each_dense_plan_is_the_explicit_convolution(method):
    x, kernel = ref.noise(2, 2, 5, 2), ref.weights(3, 3, 2, 3)
    expected = x.reshape(2, -1) @ explicit(kernel, (2, 5), "reflect", 1)
    np.testing.assert_allclose(
        correlate(x, kernel, "reflect", method).reshape(2, -1), expected, atol=1e-5
    )


@given(st.sampled_from([(2, 2, 3, 4), (3, 7)]), st.integers(0, 99), st.floats(0.1, 6))
def test_projection_clips_each_singular_value(shape, seed, radius):
    kernel = ref.weights(*shape, seed=seed)
    u, s, vt = np.linalg.svd(kernel.reshape(-1, shape[-1]), full_matrices=False)
    expected = (u * np.minimum(s, radius) @ vt).reshape(shape)
    np.testing.assert_allclose(jax.jit(spectral.project)(kernel, radius), expected, atol=2e-4)


def test_the_penalty_has_the_leading_vectors_gradient_even_after_projection():
    kernel, slope = ref.weights(6, 4), jax.jit(jax.grad(spectral.penalty))
    u, s, vt = np.linalg.svd(kernel)
    np.testing.assert_allclose(slope(kernel), 2 * s[0] * np.outer(u[:, 0], vt[0]), atol=1e-4)
    flat = spectral.project(kernel, 0.5)
    assert np.vdot(slope(flat), flat) == pytest.approx(2 * 0.5**2, rel=1e-3)
    assert not np.any(slope(0 * kernel))


def test_the_optax_projection_follows_its_schedule_and_leaves_biases():
    params = {"kernel": 9 * ref.weights(3, 3, 2, 2), "bias": 9 * np.ones(2, "f4")}
    limit = spectral.continuation(0.5, steps_per_epoch=2, decay=1)
    optimizer = optax.chain(optax.sgd(0.1), spectral.projection(limit))
    state, update, norms = optimizer.init(params), jax.jit(optimizer.update), []
    for _ in range(3):
        updates, state = update(jax.tree.map(jnp.negative, params), state, params)
        params = optax.apply_updates(params, updates)
        norms.append(singular_values(params["kernel"])[0])
    assert norms == pytest.approx([2.5, 2.5, 0.5 + 2 / np.e], rel=1e-4)
    assert params["bias"] == pytest.approx(9 * 1.1**3)


@pytest.mark.parametrize("norm", ["flattened", "operator"])
def test_a_gauss_layer_is_projected_as_an_operator(norm):
    layer = nn.GaussConv(2, 3, sigma=0.5, learn_sigma=True, mode="wrap", rngs=nnx.Rngs(0))
    layer.log_sigma[...] += 0.3
    model, before = nnx.Sequential(layer), np.array(layer.dense_kernel())
    layers = models.linear_layers(model, np.zeros((1, 4, 4, 2)))
    optimizer = nnx.Optimizer(
        model, spectral.projection(0.1, layers=layers, norm=norm), wrt=nnx.Param
    )
    nnx.jit(lambda m, o: o.update(m, jax.tree.map(jnp.zeros_like, nnx.state(m))))(model, optimizer)
    after = np.array(layer.dense_kernel())
    if norm == "flattened":
        np.testing.assert_allclose(
            singular_values(after), singular_values(before).clip(max=0.1), rtol=1e-3
        )
    else:
        assert np.linalg.norm(explicit(after, (4, 4), "wrap", 1), 2) == pytest.approx(0.1, rel=1e-3)
    with pytest.raises(ValueError, match="coefficients of a GaussConv"):
        spectral.penalty(nnx.state(model))
