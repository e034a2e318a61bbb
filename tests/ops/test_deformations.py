import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gaussjax import crop, field_norms, random_field, similarity_field, warp
from tests import reference as ref

X = ref.noise(2, 7, 9, 3)
MODES = {"constant": "grid-constant", "wrap": "grid-wrap"}


@given(st.integers(0, 99), st.sampled_from(["constant", "nearest", "reflect", "mirror", "wrap"]))
def test_warp_is_scipys_linear_resampling(seed, mode):
    field = 4 * ref.weights(7, 9, 2, seed=seed)
    points = np.indices(X.shape, float)
    points[1:3] -= np.moveaxis(field, -1, 0)[:, None, :, :, None]
    expected = ndimage.map_coordinates(X, points, order=1, mode=MODES.get(mode, mode))
    ref.assert_close(warp(X, field, mode=mode), expected)


@given(st.floats(-180, 180))
def test_rotation_is_scipys(degrees):
    expected = ndimage.rotate(X, degrees, (1, 2), reshape=False, order=1, mode="nearest")
    ref.assert_close(warp(X, similarity_field((7, 9), degrees=degrees)), expected, 1e-4)


def test_scaling_enlarges_about_the_centre():
    ramp = np.broadcast_to(np.arange(-4.0, 5)[:, None], (7, 9, 1))
    ref.assert_close(warp(ramp, similarity_field((7, 9), scale=2)), ramp / 2)


def test_norms_of_a_rotation_have_their_closed_form():
    chord = 2 * np.sin(np.radians(15))
    ref.assert_close(field_norms(similarity_field((7, 9), degrees=30)), [5 * chord, chord])


@pytest.mark.parametrize("size", [(8, 8), (40, 75)])
def test_a_random_field_has_the_gradient_that_was_asked_for(size):
    field = np.asarray(random_field(jax.random.key(0), size, 0.3))
    jacobians = np.stack([np.diff(field, axis=0)[:, :-1], np.diff(field, axis=1)[:-1]], -1)
    assert np.linalg.norm(jacobians, 2, (-2, -1)).max() == pytest.approx(0.3, rel=1e-4)
    assert np.abs(field.mean((0, 1))).max() < 1e-5


def test_crop_moves_content_as_shift_does():
    np.testing.assert_array_equal(crop(X, (3, 5), (1, -2)), X[:, 1:4, 4:9])
    with pytest.raises(ValueError, match="fits an image"):
        crop(X, (8, 5))
