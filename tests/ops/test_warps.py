import collections

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gaussjax import fourier_shift, random_shift, shift
from tests import reference as ref

X = ref.noise(2, 7, 9, 3)
offsets = st.tuples(st.floats(-12, 12), st.floats(-12, 12))


@given(offsets)
def test_a_circular_fourier_shift_is_scipys(offset):
    spectrum = ndimage.fourier_shift(np.fft.fftn(X), (0, *offset, 0))
    ref.assert_close(fourier_shift(X, offset, mode="wrap"), np.fft.ifftn(spectrum).real, 1e-4)


@given(
    st.tuples(st.integers(-9, 9), st.integers(-9, 9)),
    st.sampled_from(["reflect", "mirror", "wrap"]),
)
def test_whole_fourier_shifts_move_pixels(offset, mode):
    ref.assert_close(fourier_shift(X, offset, mode=mode), shift(X, offset, mode=mode), 1e-4)


def test_a_reflected_cosine_is_shifted_exactly():
    def wave(positions):
        return np.cos(3 * np.pi * (positions + 0.5) / 8)[:, None]

    ref.assert_close(fourier_shift(wave(np.arange(8)), (0.3,)), wave(np.arange(8) - 0.3))


@pytest.mark.parametrize("include_zero", [True, False])
def test_random_shifts_are_uniform_and_separate_for_each_image(include_zero):
    dots = np.zeros((5000, 5, 5, 1), np.float32)
    dots[:, 2, 2] = 1
    moved = random_shift(jax.random.key(0), dots, radius=2, include_zero=include_zero)
    counts = collections.Counter(np.reshape(moved, (5000, 25)).argmax(1).tolist())
    assert set(counts) == set(range(25)) - (set() if include_zero else {12})
    assert 150 < min(counts.values()) < max(counts.values()) < 260
