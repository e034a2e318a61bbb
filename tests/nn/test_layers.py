"""The modules around `GaussConv`."""

import itertools

import numpy as np
import pytest
from flax import nnx
from scipy import ndimage

from gaussjax.nn import DenseConv, Readout, Standardize, Subsample
from tests import reference as ref


@pytest.mark.parametrize("mode", ref.MODES)
@pytest.mark.parametrize("space", [(2, 2), (5, 8)])
def test_filtering_subsamplers_match_scipy(space, mode):
    x = ref.noise(2, *space, 3)
    blurred = ndimage.gaussian_filter(x, 1.1, axes=(1, 2), mode=mode)
    ref.assert_close(Subsample("gaussian", sigma=1.1, mode=mode)(x), blurred[:, ::2, ::2])
    taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
    blurred = np.stack([ref.convolve(image, taps, mode) for image in x])
    ref.assert_close(Subsample("binomial", size=5, mode=mode)(x), blurred[:, ::2, ::2])


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
def test_average_takes_block_means(stride):
    x = ref.noise(12, 11, 2)
    padded = np.pad(x, [(0, 0), (0, -11 % stride), (0, 0)], "edge")
    expected = padded.reshape(12 // stride, stride, -1, stride, 2).mean((1, 3))
    ref.assert_close(Subsample("average", strides=stride, mode="nearest")(x), expected)


@pytest.mark.parametrize("kind", ["average", "gaussian", "binomial", "polyphase", "stride"])
def test_every_kind_gives_ceil_n_over_stride(kind):
    y = Subsample(kind, ndim=3, strides=(1, 2, 3))(ref.noise(2, 3, 5, 7, 4))
    assert y.shape == (2, 3, 3, 3, 4)


def test_polyphase_keeps_each_examples_strongest_grid_for_both_branches():
    main, shortcut = ref.noise(4, 6, 8, 3), ref.noise(4, 6, 8, 2, seed=1)
    phases = list(itertools.product(range(2), repeat=2))
    for example, (i, j) in zip(main, phases, strict=True):
        example[i::2, j::2] *= 3
    outputs = Subsample("polyphase").together(main, shortcut)
    for output, x in zip(outputs, (main, shortcut), strict=True):
        expected = [example[i::2, j::2] for example, (i, j) in zip(x, phases, strict=True)]
        np.testing.assert_array_equal(output, expected)


def test_together_refuses_maps_of_different_sizes():
    with pytest.raises(ValueError, match="only their channels may differ"):
        Subsample().together(np.ones((4, 4, 1)), np.ones((4, 5, 1)))


def test_readouts():
    x = ref.noise(2, 8, 5, 3)
    ref.assert_close(Readout("mean")(x), x.mean((1, 2)))
    rows, columns = np.ogrid[:8, :5]
    window = np.exp(-((rows - 3.5) ** 2) / (2 * 2**2) - (columns - 2) ** 2 / (2 * 1.25**2))
    ref.assert_close(Readout("window")(x), np.einsum("bhwc,hw->bc", x, window / window.sum()))


@pytest.mark.parametrize("mode", ["constant", "reflect", "wrap"])
@pytest.mark.parametrize(("size", "space"), [(3, (2, 2)), (3, (6, 7)), (1, (6, 7))])
@pytest.mark.parametrize("strides", [1, 2])
def test_dense_conv_matches_scipy(strides, size, space, mode):
    kernel, x = ref.weights(size, size, 2, 1), ref.noise(*space, 2)
    conv = DenseConv(
        2, 1, size, mode=mode, strides=strides, kernel_init=lambda *_: kernel, rngs=nnx.Rngs(0)
    )
    expected = sum(ndimage.correlate(x[..., c], kernel[..., c, 0], mode=mode) for c in range(2))
    ref.assert_close(conv(x), expected[::strides, ::strides, None])


@pytest.mark.parametrize("mode", ["constant", "wrap"])
@pytest.mark.parametrize("options", [{}, {"strides": (1, 2)}, {"feature_group_count": 2}])
def test_plans_change_neither_a_dense_conv_nor_its_gradient(options, mode):
    x = ref.noise(8, 13, 11, 32)  # large enough for Winograd's plan

    def output_and_gradient(plans):
        conv = DenseConv(32, 32, 3, mode=mode, plans=plans, rngs=nnx.Rngs(0), **options)
        return conv(x), nnx.grad(lambda conv: (conv(x) ** 2).sum())(conv)["kernel"][...]

    for ours, xla in zip(output_and_gradient(True), output_and_gradient(False), strict=True):
        ref.assert_close(ours, xla)


def test_standardize_fits_each_channel_and_takes_bytes():
    pixels = np.random.default_rng(0).integers(256, size=(9, 4, 4, 2), dtype=np.uint8)
    pixels[..., 1] = 7
    layer = Standardize(2)
    layer.fit(pixels / np.float32(255))
    y = np.asarray(layer(pixels))
    np.testing.assert_allclose([y.mean((0, 1, 2)), y.std((0, 1, 2))], [[0, 0], [1, 0]], atol=1e-5)


def test_standardize_names_channels_first_input():
    with pytest.raises(ValueError, match="put channels last"):
        Standardize(3)(np.ones((1, 3, 8, 8)))
