import contextlib
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from gaussjax import shift_sensitivity
from gaussjax.audit.estimate import Estimate
from tests import reference as ref

IMAGES = ref.noise(23, 5, 6, 2)
LABELS = np.arange(23) % 4
W = ref.weights(60, 4)


def linear(x, w=W):
    return x.reshape(len(x), -1) @ w


class Net(nnx.Module):
    def __init__(self):
        self.linear = nnx.Linear(60, 4, rngs=nnx.Rngs(0))
        self.norm = nnx.BatchNorm(4, rngs=nnx.Rngs(0))
        self.dropout = nnx.Dropout(0.5, rngs=nnx.Rngs(0))

    def __call__(self, x):
        return self.dropout(self.norm(self.linear(x.reshape(len(x), -1))))


@contextlib.contextmanager
def compilations():
    events = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.parametrize("batch_size", [None, 1, 5, 23])
def test_matches_a_loop_over_scipy_shifts(batch_size):
    result = shift_sensitivity(linear, IMAGES, LABELS, batch_size=batch_size)
    assert {tuple(s) for s in result.shifts} == {(i // 3 - 1, i % 3 - 1) for i in range(9)} - {
        (0, 0)
    }
    original = linear(IMAGES).argmax(1)
    moved = [ndimage.shift(IMAGES, (0, *s, 0), order=0, mode="nearest") for s in result.shifts]
    flips = np.stack([linear(x).argmax(1) != original for x in moved], 1)
    np.testing.assert_array_equal(result.flips, flips)
    np.testing.assert_array_equal(result.per_image, flips.mean(1))
    np.testing.assert_array_equal(result.per_shift, flips.mean(0))
    assert 0 < result.delta1 == pytest.approx(flips.mean())
    assert result.delta2 == pytest.approx(flips.any(1).mean())
    assert result.error == pytest.approx((original != LABELS).mean())
    assert json.loads(json.dumps(result.summary()))["images"] == 23


def test_labels_are_optional_and_one_image_is_enough():
    result = shift_sensitivity(linear, IMAGES[:1])
    assert result.error is None
    np.testing.assert_array_equal(result.flips, shift_sensitivity(linear, IMAGES).flips[:1])


@given(count=st.integers(1, 500), share=st.floats(0, 1))
def test_interval_of_yes_or_no_outcomes_is_wilsons(count, share):
    hits = int(count * share)
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert Estimate.over_images(np.arange(count) < hits)[1:] == pytest.approx(expected, abs=1e-9)


def test_interval_covers_the_truth_when_an_images_shifts_go_together():
    rng = np.random.default_rng(0)
    rates = rng.binomial(8, rng.beta(0.1, 0.9, (1000, 300))) / 8
    covered = [e.low <= 0.1 <= e.high for e in map(Estimate.over_images, rates)]
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.parametrize("form", ["module", "closure"])
def test_new_weights_give_new_results_without_recompiling(form):
    model = Net()
    model.eval()
    predict = model if form == "module" else lambda x: model(x)
    with compilations() as first:
        before = shift_sensitivity(predict, IMAGES, batch_size=7)
    model.linear.kernel[...] = jnp.asarray(W)
    with compilations() as second:
        after = shift_sensitivity(predict, IMAGES[:20], batch_size=7)
    assert (len(first), len(second)) == (1, 0)
    np.testing.assert_array_equal(after.predictions, linear(IMAGES[:20]).argmax(1))
    assert (after.predictions != before.predictions[:20]).any()


def test_scalars_numpy_weights_and_callbacks_are_never_stale():
    def on_host(w):
        shape = lambda x: jax.ShapeDtypeStruct((len(x), 4), x.dtype)  # noqa: E731
        return lambda x: jax.pure_callback(lambda x: linear(np.asarray(x), w), shape(x), x)

    held = {"sign": 1.0, "w": W.copy()}
    for sign, order in [(1.0, 1), (-1.0, 1), (-1.0, -1)]:
        held["sign"], held["w"][:] = sign, W[::order]
        expected = linear(IMAGES, sign * held["w"]).argmax(1)
        forms = [
            lambda x: held["sign"] * linear(x, held["w"]),
            jax.jit(lambda x: linear(x, held["sign"] * held["w"])),
            on_host(sign * held["w"]),
        ]
        for predict in forms:
            np.testing.assert_array_equal(shift_sensitivity(predict, IMAGES).predictions, expected)


def test_a_module_in_training_mode_is_scored_in_evaluation_mode_and_left_alone():
    model = Net()
    result = shift_sensitivity(model, IMAGES)
    assert not model.norm.use_running_average
    assert not model.norm.mean[...].any()
    model.eval()
    np.testing.assert_array_equal(result.predictions, model(IMAGES).argmax(1))


def test_a_closure_over_a_module_in_training_mode_is_refused():
    model = Net()
    with pytest.raises(ValueError, match=r"call model\.eval"):
        shift_sensitivity(lambda x: model(x), IMAGES)
    assert not model.norm.mean[...].any()


@pytest.mark.parametrize("count", [1, 23])
@pytest.mark.parametrize(
    "predict",
    [
        lambda x: jax.nn.standardize(linear(x), axis=0),
        lambda x: linear(x) * jax.random.bernoulli(jax.random.key(0), 0.5, (len(x), 4)),
    ],
    ids=["batch statistics", "dropout"],
)
def test_a_pure_function_in_training_mode_is_refused(predict, count):
    with pytest.raises(ValueError, match="evaluation mode"):
        shift_sensitivity(predict, IMAGES[:count])


def test_nan_is_an_error_that_names_the_image():
    images = IMAGES.copy()
    images[17, 0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN or infinite logits for image 17"):
        shift_sensitivity(linear, images, batch_size=5)


def test_masked_classes_are_not_an_error():
    result = shift_sensitivity(lambda x: linear(x).at[:, 0].set(-jnp.inf), IMAGES)
    assert result.predictions.min() == 1


def test_predict_is_traced_once_for_one_batch_whatever_the_count():
    sizes = []

    def predict(x):
        sizes.append(len(x))
        return linear(x)

    images = np.broadcast_to(IMAGES[0], (1001, 5, 6, 2))
    assert len(shift_sensitivity(predict, images, batch_size=10).flips) == 1001
    assert sizes == [90]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((linear, IMAGES[0]), r"shape \(5, 6, 2\)"),
        ((linear, IMAGES[:0]), "at least one image"),
        ((linear, IMAGES, LABELS[1:]), "each of the 23 images"),
        ((linear, IMAGES, np.eye(4)[LABELS]), "one integer class"),
        ((linear, IMAGES, LABELS + 1), "labels from 0 to 3"),
        ((lambda x: linear(x).argmax(1), IMAGES), "must return logits"),
        ((lambda x: linear(x)[:, :1], IMAGES), "2 or more classes"),
        ((lambda x: (linear(x), None), IMAGES), "returned tuple"),
    ],
)
def test_mistakes_are_named(args, message):
    with pytest.raises(ValueError, match=message):
        shift_sensitivity(*args)


@pytest.mark.parametrize("distance", [3, 2.0])
def test_longer_shifts_match_scipy(distance):
    result = shift_sensitivity(linear, IMAGES, distance=distance)
    moved = [ndimage.shift(IMAGES, (0, *s, 0), order=0, mode="nearest") for s in result.shifts]
    assert np.abs(result.shifts).max() == distance
    np.testing.assert_array_equal(
        result.shifted_predictions.T, [linear(x).argmax(1) for x in moved]
    )
    assert f"{distance:g}-pixel" in result.protocol


def test_half_pixel_shifts_match_scipy_on_the_reflected_image():
    result = shift_sensitivity(linear, IMAGES, distance=0.5)
    spectrum = np.fft.fftn(np.pad(IMAGES, [(0, 0), (0, 5), (0, 6), (0, 0)], "symmetric"))
    for offset, classes in zip(result.shifts, result.shifted_predictions.T, strict=True):
        moved = np.fft.ifftn(ndimage.fourier_shift(spectrum, (0, *offset, 0))).real[:, :5, :6]
        np.testing.assert_array_equal(classes, linear(moved).argmax(1))


@pytest.mark.parametrize(("dtype", "distance"), [("f4", 0), ("f4", np.nan), ("u1", 0.5)])
def test_a_distance_that_cannot_be_made_is_refused(dtype, distance):
    with pytest.raises(ValueError, match=str(distance)):
        shift_sensitivity(linear, IMAGES.astype(dtype), distance=distance)
