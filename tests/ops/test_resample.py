import jax
import numpy as np
import pytest
from scipy import ndimage

from gaussjax import gaussian_downsample, gaussian_upsample, shift
from tests import reference as ref


@pytest.mark.parametrize("method", ["stencil", "matrix", "fft"])
@pytest.mark.parametrize("mode", ref.MODES)
def test_downsampling_is_scipy_then_a_stride(mode, method):
    x = ref.noise(2, 7, 200, 3)
    expected = ndimage.gaussian_filter(x.astype(float), (2.5, 1), axes=(1, 2), mode=mode)
    actual = gaussian_downsample(x, (2.5, 1), (2, 3), mode=mode, method=method)
    ref.assert_agrees(actual, expected[:, ::2, ::3], 1, x)


def test_downsampling_at_sigma_zero_only_strides():
    x = ref.noise(5, 6, 1)
    np.testing.assert_array_equal(gaussian_downsample(x, 0), x[::2, ::2])


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("mode", ref.MODES)
def test_upsampling_is_a_normalised_filter_of_the_zero_stuffed_input(mode, stride):
    x, margin = ref.noise(5), 8
    stuffed = np.kron(np.pad(x, margin, ref.NUMPY_MODES[mode]), np.eye(stride)[0])
    present = np.kron(np.ones(5 + 2 * margin), np.eye(stride)[0])
    expected = ndimage.gaussian_filter(stuffed, 1.3) / ndimage.gaussian_filter(present, 1.3)
    actual = gaussian_upsample(x, 1.3, stride, axes=0, mode=mode)
    ref.assert_agrees(actual, expected[margin * stride : -margin * stride], 1, x)


def test_upsampling_at_sigma_zero_takes_the_nearest_samples():
    actual = gaussian_upsample(np.array([0.0, 4.0]), 0, axes=0, mode="nearest")
    np.testing.assert_allclose(actual, [0, 2, 4, 4])


def test_upsampling_leaves_no_checkerboard():
    actual = gaussian_upsample(np.ones((3, 4, 2)), 0.6, (2, 3))
    ref.assert_close(actual, np.ones((6, 12, 2)))


@pytest.mark.parametrize("mode", ref.MODES)
def test_shift_matches_padding_and_cropping(mode):
    x = ref.noise(2, 4, 5, 3)
    padded = np.pad(x, [(0, 0), (7, 7), (7, 7), (0, 0)], ref.NUMPY_MODES[mode])
    for down, right in [(1, 0), (-1, 1), (6, -7)]:
        actual = jax.jit(shift, static_argnames="mode")(x, (down, right), mode=mode)
        np.testing.assert_array_equal(actual, padded[:, 7 - down :, 7 - right :][:, :4, :5])


def test_shift_refuses_fractions():
    with pytest.raises(ValueError, match="one integer for each"):
        shift(np.ones((4, 4, 1)), (0.5, 0))
