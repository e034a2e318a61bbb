"""The claims of Sundaramoorthi and Wang's section 3, with weights far larger than at the start."""

import jax
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from gaussjax import models
from gaussjax.nn import GaussConv, Readout, Subsample
from tests import reference as ref

OFFSETS = st.tuples(st.integers(-12, 12), st.integers(-12, 12))
X = ref.noise(2, 12, 10, 3)


def conv(seed, **options):
    large = nnx.initializers.normal(3.0)
    options = {"mode": "wrap", "kernel_init": large, "bias_init": large} | options
    return GaussConv(3, 3, rngs=nnx.Rngs(seed), **options)


def roll(x, offsets):
    return np.roll(x, offsets, (1, 2))


@pytest.fixture(scope="module")
def network():
    """A plain layer (equation 3), then a residual one (equation 4), without subsampling."""
    first, second = conv(0), conv(1, sigma=1.526)

    def run(x):
        x = jax.nn.relu(first(x))
        return x + jax.nn.relu(second(x))

    return jax.jit(run)


@given(offsets=OFFSETS)
def test_lemma_1_layers_without_subsampling_are_covariant(network, offsets):
    ref.assert_close(network(roll(X, offsets)), roll(network(X), offsets))


@given(offsets=OFFSETS)
def test_theorem_2_their_mean_is_invariant(network, offsets):
    ref.assert_close(Readout("mean")(network(roll(X, offsets))), Readout("mean")(network(X)))


@pytest.mark.parametrize(
    ("changes", "invariant"),
    [({}, True), ({"readout": "window"}, False), ({"mode": "constant"}, False)],
)
def test_theorem_2_in_a_model_needs_wrapping_borders_and_a_plain_mean(changes, invariant):
    options = {"readout": "mean", "width": 4, "blocks": (1, 1, 1)} | changes
    model = models.create("gaussnet18-nosub", rngs=nnx.Rngs(0), **options)
    x = ref.noise(4, 16, 19, 3)
    # In training mode, batch norm scales every map up as trained statistics would.
    still, moved = (nnx.jit(lambda m, x: m(x))(model, v) for v in (x, roll(x, (1, -3))))
    change = abs(moved - still).max() / abs(still - still.mean(0, keepdims=True)).max()
    assert change < 1e-4 if invariant else change > 1e-2


@given(offsets=OFFSETS)
def test_lemma_4_a_shift_of_s_moves_a_subsampled_layer_by_s_over_d(offsets):
    strided, fine = conv(0, strides=2), conv(0)
    moved = jax.nn.relu(strided(roll(X, offsets)))
    # Remark 5 defines a fractional shift on the grid before subsampling.
    ref.assert_close(moved, roll(jax.nn.relu(fine(X)), offsets)[:, ::2, ::2])
    doubled = jax.nn.relu(strided(roll(X, 2 * np.array(offsets))))
    ref.assert_close(doubled, roll(jax.nn.relu(strided(X)), offsets))


def test_remark_8_subsampling_leaves_invariance_to_multiples_of_the_stride_only():
    layer = nnx.Sequential(conv(0, use_bias=False), jax.nn.relu, Subsample("stride"), Readout())
    x = X - X.mean()
    ref.assert_close(layer(roll(x, (2, -4))), layer(x))
    assert abs(layer(roll(x, (1, 0))) - layer(x)).max() > 1e-3 * abs(layer(x)).max()
