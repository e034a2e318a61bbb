import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gaussjax import dense_kernel, models
from gaussjax.audit import bounds
from tests import reference as ref

seeds, strides = st.integers(0, 999), st.integers(1, 4)
shifts = st.tuples(st.integers(-3, 3), st.integers(-3, 3)).filter(any)


def layer(image, kernel):
    sums = [
        sum(ndimage.correlate(image[..., i], k[..., i], mode="wrap") for i in range(k.shape[-1]))
        for k in np.moveaxis(kernel, -1, 0)
    ]
    return np.maximum(np.stack(sums, -1), 0)


def slope(function, image, shift):
    change = function(np.roll(image, shift, (0, 1))) - function(image)
    return np.abs(change.mean((0, 1))).max() / np.hypot(*shift)


def case(seed, period):
    """Signs that repeat with the stride, which alias most."""
    image = np.tile(np.sign(ref.weights(period, period, 2, seed=seed)), (4, 4, 1)).astype(float)
    kernel = dense_kernel(ref.weights(6, 2, 2, seed=seed + 1), 0.4 + seed % 3 / 2)
    return image, np.asarray(kernel, float)


@given(seeds, strides, shifts)
def test_theorem_3_is_never_violated(seed, d, shift):
    image, kernel = case(seed, d)
    assert slope(lambda x: layer(x, kernel)[::d, ::d], image, shift) <= bounds.theorem_3(kernel)


@given(seeds, strides, shifts)
def test_theorem_7_is_never_violated(seed, d, shift):
    (image, first), second = case(seed, 2 * d), case(seed + 7, 1)[1]
    measured = slope(lambda x: layer(layer(x, first)[::d, ::d], second)[::2, ::2], image, shift)
    assert measured <= bounds.theorem_7([first, second])


@given(seeds, strides, shifts)
def test_equation_57_is_never_violated(seed, d, shift):
    image, kernel = case(seed, d)[0], ref.weights(3, 3, 2, 2, seed=seed)
    blur = np.outer(ref.taps(0.5), ref.taps(0.5))

    def antialiased(x):
        return ndimage.correlate(layer(x, kernel), blur[..., None], mode="wrap")[::d, ::d]

    assert slope(antialiased, image, shift) <= bounds.equation_57(kernel, blur)


def test_the_papers_constant_fails_where_ours_holds():
    """One output pixel of a step edge: N · C_G · max|I| · max|W| with N = 1 is too small."""
    gaussian = np.outer(ref.taps(1.5), ref.taps(1.5))
    kernel, steepest = gaussian[..., None, None], np.hypot(*np.gradient(gaussian)).max()
    edge = np.broadcast_to((np.arange(16) < 8)[:, None, None], (16, 16, 1)).astype(float)
    measured = slope(lambda x: layer(x, kernel)[::16, ::16], edge, (1, 0))
    assert 5 * steepest < measured <= bounds.theorem_3(kernel)


@pytest.mark.parametrize("name", ["gaussnet18-stable", "resnet50"])
def test_a_models_bounds_hold(name):
    model = models.create(name, width=2, blocks=(1, 1), zero_residuals=False, rngs=nnx.Rngs(0))
    rows = models.shift_bounds(model, ref.noise(2, 8, 8, 3))
    assert [row["name"] for row in rows] == ["Theorem 3", "Equation 57", "Theorem 7"]
    assert all(0 < row["measured"] < row["bound"] for row in rows)
