import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, ndimage

from gaussjax import kernels, models, nn
from gaussjax.kernels import Activation, Kappa
from tests import reference as ref

KEY = jax.random.key(0)
CLOSED_FORMS = {
    "exponential": lambda u: np.exp(u - 1),
    "inverse-polynomial": lambda u: 1 / (2 - u),
    "polynomial": lambda u: ((1 + u) / 2) ** 2,
    "arc-cosine": lambda u: (np.sin(np.arccos(u)) + (np.pi - np.arccos(u)) * u) / np.pi,
    "vovk": lambda u: (1 + u + u * u) / 3,
}


def brute_force(images, patches, strides, bandwidth):
    """Builds Φ itself: at each layer, exact coordinates for every patch of every image."""
    x = np.float64(images)
    for size, stride in zip(patches, strides, strict=True):
        padded = np.pad(x, [(0, 0), *[((size - 1) // 2, size // 2)] * 2, (0, 0)])
        z = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2)) / size
        z = z.reshape(np.prod(x.shape[:3]), -1)
        lengths = np.outer(*[np.linalg.norm(z, axis=1)] * 2)
        values, vectors = linalg.eigh(lengths * np.exp((z @ z.T / lengths - 1) / bandwidth**2))
        x = (vectors * np.sqrt(values.clip(0))).reshape(*x.shape[:3], -1)
        options = {"mode": "constant", "radius": stride, "axes": (1, 2)}
        x = ndimage.gaussian_filter(x, stride / np.sqrt(2), **options)[:, ::stride, ::stride]
    return x.reshape(len(x), -1) @ x.reshape(len(x), -1).T


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_each_kappa_is_its_formula_and_its_series(name):
    kappa, u = Kappa(name), np.linspace(-1, 1, 9)
    np.testing.assert_allclose(kappa(u), CLOSED_FORMS[name](u), atol=1e-6)
    np.testing.assert_allclose(np.polyval(kappa.coefficients(200)[::-1], u), kappa(u), atol=1e-4)
    assert jax.grad(kappa)(1.0) == pytest.approx(1) == kappa.slope
    assert np.isfinite(kappa(np.array([-1.001, 1.001]))).all()


@jax.jit
def three_operators(x):
    patches = kernels.extract_patches(x, 3, mode="wrap")
    mapped = kernels.kernel_map(patches, Kappa())
    return x, patches, mapped, kernels.pool(mapped, 2)


@given(st.integers(0, 999), st.floats(0.05, 2))
def test_p_preserves_distances_and_m_and_a_do_not_stretch_them(seed, gap):
    x = ref.weights(3, 4, 2, seed=seed)
    stages = three_operators(np.stack([x, x + gap * ref.weights(3, 4, 2, seed=seed + 1)]))
    before, patches, mapped, pooled = (np.linalg.norm(a - b) for a, b in stages)
    assert patches == pytest.approx(before, rel=1e-4)
    assert pooled <= mapped <= patches * 1.001
    assert np.linalg.norm(stages[2][0]) == pytest.approx(np.linalg.norm(x), rel=1e-3)


def test_the_exact_kernel_is_that_of_the_explicit_features():
    images, options = ref.noise(4, 5, 6, 2), {"patches": (3, 2, 3), "strides": (2, 2, 3)}
    expected = brute_force(images, **options, bandwidth=0.6)
    blocks = []
    whole = kernels.gram(images, images, progress=lambda r: blocks.append(r) or r, **options)
    np.testing.assert_allclose(whole, expected, rtol=1e-4)
    assert blocks[0].stop == 10  # pairs, of 16
    assert np.linalg.eigvalsh(whole).min() > 0
    apart = kernels.gram(images[:3], images[1:], memory=30**2 * 16, **options)
    np.testing.assert_allclose(apart, expected[:3, 1:], rtol=1e-4)
    with pytest.raises(ValueError, match="One pair of 224×224"):
        kernels.gram(np.zeros((1, 224, 224, 3)))


def test_ckn_products_approach_the_kernel_as_anchors_grow():
    images, kappa = ref.weights(4, 6, 6, 1), Kappa(bandwidth=0.8)
    exact = brute_force(images, (2,), (2,), 0.8)

    def error(count):
        patches = kernels.random_patches(KEY, images, size=2, count=500)
        anchors = kernels.spherical_kmeans(KEY, patches, count).T.reshape(2, 2, 1, count)
        features = kernels.ckn_conv(images, anchors, kappa, stride=2).reshape(4, -1)
        return jnp.abs(features @ features.T - exact).max() / exact.max()

    few, many = jax.jit(lambda: (error(6), error(60)))()
    assert many < 0.01 < few


def test_translation_error_falls_as_the_last_pooling_grows():
    image = np.pad(ref.noise(4, 4, 1), ((6, 6), (6, 6), (0, 0)))
    moved = np.roll(image, 1, 0)[None]
    errors = [kernels.distances(image, moved, patches=(3,), strides=(s,))[0] for s in (2, 6)]
    assert errors[1] < errors[0] / 2


def test_the_inverse_root_has_the_right_gradient_at_repeated_and_zero_eigenvalues():
    matrix, change = np.diag([0.0, 2, 2, 3]), np.float64(ref.weights(4, 4))
    change += change.T
    ends = [
        linalg.fractional_matrix_power(matrix + s * change + np.eye(4) / 10, -0.5)
        for s in (1e-6, -1e-6)
    ]
    value, slope = jax.jvp(lambda m: kernels.inverse_sqrt(m, epsilon=0.1), (matrix,), (change,))
    np.testing.assert_allclose(value, ends[0], atol=1e-3)
    np.testing.assert_allclose(slope, (ends[0] - ends[1]) / 2e-6, rtol=1e-3, atol=1e-5)


def test_blank_images_and_duplicate_anchors_give_zeros_and_finite_gradients():
    def total(x, anchors):
        return kernels.ckn_conv(kernels.whiten(x), anchors, Kappa("arc-cosine"), stride=2).sum()

    run, anchors = jax.jit(jax.value_and_grad(total, (0, 1))), np.ones((3, 3, 1, 4), "f4")
    blank, noisy = (run(0.3 + scale * ref.noise(1, 5, 5, 1), anchors) for scale in (0, 1))
    assert blank[0] == 0
    assert all(np.isfinite(part).all() for part in jax.tree.leaves([blank, noisy]))


def test_kmeans_ignores_blanks_and_refills_empty_clusters():
    patches = np.repeat(np.eye(4, 3, dtype="f4"), [40, 2, 1, 60], axis=0)
    centres = kernels.spherical_kmeans(KEY, patches, 3)
    np.testing.assert_allclose(centres[np.argsort(centres.argmax(1))], np.eye(3), atol=1e-6)


def test_whitening_follows_its_definition():
    image, corners = np.float64(ref.noise(9, 8, 2)), list(itertools.product(range(7), range(6)))

    def through(image, change):
        rows = change(np.stack([image[i : i + 3, j : j + 3].reshape(9, 2) for i, j in corners]))
        total, count = np.zeros((2, *image.shape))
        for (i, j), row in zip(corners, rows, strict=True):
            total[i : i + 3, j : j + 3] += row.reshape(3, 3, 2)
            count[i : i + 3, j : j + 3] += 1
        return total / count

    def flatten(rows):
        u, s, vt = np.linalg.svd(rows.reshape(len(rows), -1), full_matrices=False)
        return u * np.sqrt(s) @ vt

    expected = through(through(image, lambda rows: rows - rows.mean(1, keepdims=True)), flatten)
    np.testing.assert_allclose(kernels.whiten(image), expected, atol=1e-4)


@pytest.mark.parametrize(("grid", "commutes"), [("centred", True), ("start", False)])
def test_a_layer_commutes_with_a_quarter_turn_only_on_a_symmetric_grid(grid, commutes):
    x, anchors = ref.noise(6, 6, 1), ref.weights(3, 3, 1, 4)
    plain, turned = (
        kernels.ckn_conv(np.rot90(x, k), np.rot90(anchors, k), Kappa(), stride=2, grid=grid)
        for k in (0, 1)
    )
    assert np.allclose(np.rot90(plain), turned, atol=1e-5) == commutes


def test_the_rotation_model_is_equivariant_inside_and_invariant_at_the_end():
    model = models.create("ckn2-rotations", width=2, image_size=(8, 8), rngs=nnx.Rngs(0))
    image = ref.noise(8, 8, 3)
    run = nnx.jit(lambda model, x: (model.features(x, 1), model(x)))
    inner, logits = run(model, np.stack([image, np.rot90(image), image[::-1]]))
    np.testing.assert_allclose(inner[1], np.roll(inner[0], -2, 0), atol=1e-5)
    np.testing.assert_allclose(logits[1], logits[0], atol=1e-5)
    assert not np.allclose(logits[2], logits[0], atol=1e-4)


@settings(max_examples=8)
@given(st.integers(1, 3), st.integers(1, 4))
def test_the_signal_survives_if_and_only_if_the_stride_is_at_most_the_patch(size, stride):
    x = ref.noise(12, 12, 1)
    pooled = jax.jit(
        lambda x: kernels.pool(kernels.extract_patches(x, size), stride, grid="centred")
    )
    error = np.abs(kernels.recover(pooled(x), size, stride, (12, 12)) - x).max()
    assert error < 0.01 if stride <= size else error > 0.3


@pytest.mark.parametrize("name", ["smooth-relu", "sigmoid", "sin", "square"])
def test_each_activation_is_its_series(name):
    sigma, u = Activation(name), np.linspace(-1, 1, 9, dtype="f4")
    np.testing.assert_allclose(np.polyval(sigma.coefficients(60)[::-1], u), sigma(u), atol=1e-6)


def test_c_sigma_has_its_closed_forms():
    assert kernels.c_sigma_squared(Kappa(), Kappa(), 2.0) == pytest.approx(np.e)
    assert kernels.c_sigma_squared(Activation("sin"), Kappa(), 2) == pytest.approx(
        np.e * np.sinh(2)
    )
    assert kernels.c_sigma_squared(Activation("sin"), Kappa("vovk"), 1.0) == np.inf


def test_the_norm_bound_is_the_least_norm_that_fits_the_networks_values():
    images, head = ref.weights(40, 2, 2, 1), ref.weights(1, 1, 1)
    filters = [ref.weights(2, 2, 1, 1) / 3, ref.weights(1, 1, 1, 1)]
    shared = {"activation": Activation("square"), "kappa": Kappa("power")}
    values = jax.jit(lambda x: kernels.homogeneous_cnn(x, filters, head, strides=(1, 2), **shared))(
        images
    )
    gram = np.float64(kernels.gram(images, patches=(2, 1), strides=(1, 2), kernel=shared["kappa"]))
    least = np.sqrt(values @ np.linalg.solve(gram, values))
    # With one channel the bound is tight.
    assert kernels.rkhs_norm_bound(filters, head, **shared) == pytest.approx(least, rel=1e-3)


def test_the_homogeneous_layer_is_its_formula():
    layer, x = (
        nn.HomogeneousConv(2, 3, activation=Activation("sin"), rngs=nnx.Rngs(0)),
        ref.noise(3, 3, 2),
    )
    patch = x.ravel() / 3
    length = np.linalg.norm(patch)
    expected = length * np.sin(patch @ layer.kernel[...].reshape(18, 3) / length)
    np.testing.assert_allclose(nnx.jit(lambda f: f(x))(layer)[1, 1], expected, atol=1e-5)


def test_the_norm_bound_counts_each_channels_constant_term():
    x, filters, head = ref.noise(1, 4, 4, 1), [ref.weights(3, 3, 1, 64) / 200], np.ones((2, 2, 64))
    shared = {"activation": Activation(), "kappa": Kappa()}
    value = jax.jit(lambda: kernels.homogeneous_cnn(x, filters, head, strides=(2,), **shared))()[0]
    length = np.sqrt(brute_force(x, (3,), (2,), 1.0)[0, 0])
    assert abs(value) <= kernels.rkhs_norm_bound(filters, head, **shared) * length
