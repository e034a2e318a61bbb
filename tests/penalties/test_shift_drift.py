import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gaussjax.penalties import logits_and_shift_drift, shift_drift
from tests import reference as ref

KEY = jax.random.key(0)
IMAGES = ref.noise(8, 5, 6, 2)
W = ref.weights(60, 4)


def linear(x, w=W):
    return x.reshape(len(x), -1) @ w


def test_its_mean_is_that_over_all_eight_shifts():
    drifts = []
    for offset in itertools.product((-1, 0, 1), repeat=2):
        change = linear(ndimage.shift(IMAGES, (0, *offset, 0), order=0, mode="nearest") - IMAGES)
        drifts.append(((change - change.mean(1, keepdims=True)) ** 2).mean())
    draws = jax.vmap(lambda key: shift_drift(key, linear, IMAGES))(jax.random.split(KEY, 4000))
    assert draws.mean() == pytest.approx(sum(drifts) / 8, rel=0.02)


@given(st.floats(0.1, 10), st.floats(-3, 3))
def test_it_is_quadratic_and_blind_to_what_all_classes_share(scale, shared):
    def predict(x):
        return scale * linear(x) + shared * x[:, 0, 0, :1]

    expected = scale**2 * shift_drift(KEY, linear, IMAGES)
    assert shift_drift(KEY, predict, IMAGES) == pytest.approx(float(expected), rel=1e-3)


def test_gradient_flows_through_both_views():
    value, slope = jax.value_and_grad(lambda w: shift_drift(KEY, lambda x: linear(x, w), IMAGES))(W)
    assert np.vdot(slope, W) == pytest.approx(2 * float(value), rel=1e-4)  # Euler, for degree 2


def test_the_training_form_makes_one_pass_and_returns_the_plain_logits():
    sizes = []

    def predict(x):
        sizes.append(len(x))
        return linear(x)

    logits, drift = logits_and_shift_drift(KEY, predict, IMAGES)
    assert sizes == [10]
    ref.assert_close(logits, linear(IMAGES))
    assert drift == pytest.approx(float(shift_drift(KEY, linear, IMAGES[:2])), rel=1e-5)


@pytest.mark.parametrize(
    ("predict", "options", "message"),
    [
        (linear, {"share": 0}, "share is 0"),
        (linear, {"radius": 0}, "radius is 0"),
        (lambda x: linear(x)[:, 0], {}, "must return logits"),
    ],
)
def test_mistakes(predict, options, message):
    with pytest.raises(ValueError, match=message):
        logits_and_shift_drift(KEY, predict, IMAGES, **options)
