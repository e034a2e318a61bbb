import functools
import json

import flax.linen
import jax
import numpy as np
import pytest
from flax import nnx
from scipy import ndimage

from gaussjax import audit, shift_sensitivity
from gaussjax.audit import checks, sweeps
from gaussjax.audit.estimate import Estimate
from tests import reference as ref

LARGER = np.random.default_rng(0).random((21, 40, 38, 2), np.float32)
IMAGES = LARGER[:, 16:24, 16:22]
LABELS = np.arange(21) % 4
W = ref.weights(96, 4)


def linear(x):
    return (x.reshape(len(x), -1) - 0.5) @ W


def on_host(x):
    return linear(np.asarray(x, np.float64))


def centred(logits):
    return logits - logits.mean(-1, keepdims=True)


def test_shifts_match_a_loop_over_scipy():
    report = audit.measure(linear, IMAGES, LABELS, tests=[sweeps.shifts(2, "reflect")])
    outcome, original = report.outcomes["shift"], linear(IMAGES)
    offsets = outcome.sweep.offsets
    moved = [ndimage.shift(IMAGES, (0, *s, 0), order=0, mode="reflect") for s in offsets]
    logits = np.stack([linear(x) for x in moved], 1)
    drift = np.linalg.norm(centred(logits - original[:, None]), axis=-1)
    np.testing.assert_array_equal(outcome.predictions, logits.argmax(-1))
    ref.assert_close(outcome.logit_drift, drift)

    far, row = np.abs(offsets).max(1) == 2, outcome.rows(LABELS)[1]
    right = (logits[:, far].argmax(-1) == LABELS[:, None]).all(1) & (original.argmax(1) == LABELS)
    assert (row["size"], row["views"], row["worst_case_accuracy"].value) == (2, 16, right.mean())
    scale = np.linalg.norm(centred(original), axis=1).mean()
    assert row["logit_drift"].value == pytest.approx(drift[:, far].mean() / scale, rel=1e-5)
    slopes, norms = drift / np.linalg.norm(offsets, axis=1), np.sqrt((IMAGES**2).sum((1, 2, 3)))
    expected = {"C": slopes.max(), "C2": (slopes / norms[:, None]).max()}
    assert report.constants() == pytest.approx(expected, rel=1e-5)
    assert "delta1" not in report.headline  # the fill is not the paper's


def test_the_papers_protocol_gives_shift_sensitivity():
    report = audit.measure(linear, IMAGES, LABELS, tests="gaussnet")
    assert report.headline == shift_sensitivity(linear, IMAGES, LABELS).estimates


def test_every_test_gives_the_same_for_any_batch_size_and_is_ready_for_json():
    tests = ["subpixel", "bilinear", "crop", "scale", "rotate", "deform", "pgd-l2", "pgd-linf"]
    tests += ["blurpool", "aps", "aps-zero", "alias-free"]
    one, other = (
        audit.measure(linear, IMAGES, LABELS, tests=tests, larger=LARGER, batch_size=size)
        for size in (4, 21)
    )
    for name in tests:
        np.testing.assert_array_equal(one.outcomes[name].flips, other.outcomes[name].flips)
        ref.assert_close(one.outcomes[name].logit_drift, other.outcomes[name].logit_drift, 1e-4)
    summary = json.loads(json.dumps(one.summary(), allow_nan=False))
    assert all({"protocol", "error"} <= test.keys() for test in summary["tests"].values())
    gradients = [row["grad_tau"] for row in summary["tests"]["deform"]["sizes"]]
    assert gradients == pytest.approx([0.1, 0.2, 0.4], rel=1e-4)

    constants, outcome = one.constants(), one.outcomes["rotate"]
    bound = outcome.field_norms @ [constants["C2"], constants["C1"]] * outcome.image_norm[:, None]
    assert (outcome.logit_drift <= bound).all()


def test_crops_are_windows_of_the_larger_image():
    outcome = audit.measure(linear, IMAGES, tests=[sweeps.crops(1)], larger=LARGER).outcomes["crop"]
    for (y, x), classes in zip(outcome.sweep.offsets, outcome.predictions.T, strict=True):
        window = LARGER[:, 16 - y : 24 - y, 16 - x : 22 - x]
        np.testing.assert_array_equal(classes, linear(window).argmax(1))


def test_an_invariant_model_passes_the_circular_protocols_only():
    tests = ["aps", "aps-zero", "alias-free-half"]
    report = audit.measure(lambda x: x[:, :7, :5].mean((1, 2)), IMAGES[:, :7, :5], tests=tests)
    assert [report.outcomes[name].flips.any() for name in tests] == [False, True, False]


@pytest.mark.parametrize("form", ["host", "nnx", "linen", "pair"])
def test_every_kind_of_model_gives_one_result(form):
    layer = nnx.Linear(96, 4, kernel_init=lambda *_: jax.numpy.asarray(W), rngs=nnx.Rngs(0))
    dense = functools.partial(flax.linen.Dense(4, use_bias=False).apply, {"params": {"kernel": W}})

    def flatten(x):
        return x.reshape(len(x), -1) - 0.5

    predict = {
        "host": on_host,
        "nnx": nnx.Sequential(flatten, layer),
        "linen": lambda x: dense(flatten(x)),
        "pair": lambda x: (linear(x), flatten(x)),
    }[form]
    found, expected = (audit.measure(p, IMAGES, tests="gaussnet") for p in (predict, linear))
    assert found.headline == expected.headline
    drift = found.outcomes["gaussnet"].feature_drift
    if form in ("nnx", "pair"):
        moved = ndimage.shift(IMAGES, (0, -1, -1, 0), order=0, mode="nearest")
        ref.assert_close(drift[:, 0], np.linalg.norm(flatten(moved) - flatten(IMAGES), axis=1))
    else:
        assert drift is None


def test_shift_sensitivity_takes_a_host_function_too():
    assert shift_sensitivity(on_host, IMAGES).delta1 == shift_sensitivity(linear, IMAGES).delta1


def test_a_comparison_is_paired():
    reports = [
        audit.measure(predict, IMAGES, LABELS, tests="gaussnet")
        for predict in (linear, lambda x: linear(x).at[:, 0].add(99))
    ]
    change = audit.compare(*reports)["tests"]["gaussnet"][0]["flip_rate"]
    assert change["value"] == pytest.approx(-reports[0].headline["delta1"].value)
    assert change["high"] < 0
    with pytest.raises(ValueError, match="same images"):
        audit.compare(reports[0], audit.measure(linear, IMAGES / 2, LABELS, tests="gaussnet"))


def test_the_interval_of_a_difference_covers_the_truth():
    draws = np.random.default_rng(0).choice([-1, 0, 1], (2000, 200), p=[0.08, 0.89, 0.03])
    covered = [e.low <= -0.05 <= e.high for e in map(Estimate.of_difference, draws)]
    assert 0.93 < np.mean(covered) < 0.97


def test_labels_that_count_from_one_or_fit_by_chance_are_noticed():
    classes = np.random.default_rng(0).integers(10, size=300)
    assert [checks.label_offset(classes, classes + k) for k in (0, 1)] == [0, 1]
    assert checks.label_offset(np.zeros(300, int), classes + 1) == 0
    assert checks.no_better_than_chance(classes, (3 * classes + 1) % 10)
    assert not checks.no_better_than_chance(classes, classes)


@pytest.mark.parametrize(
    ("predict", "images", "tests", "message"),
    [
        (linear, IMAGES, "spin", "test is 'spin'"),
        (linear, IMAGES, "blurpool", "at least 40×38"),
        (linear, (255 * IMAGES).astype("u1"), "shift", "use floats"),
        (linear, 255 * IMAGES, "pgd-l2", r"in \[0, 1\]"),
        (on_host, IMAGES, "pgd-l2", "has no gradients"),
        (lambda x: on_host(x) - on_host(x).mean(0), IMAGES, "shift", "evaluation mode"),
        (lambda x: linear(x) / (x[:, :1, 0, 0] != x[:, 1:2, 0, 0]), IMAGES, "shift", "NaN or inf"),
    ],
)
def test_mistakes_are_named(predict, images, tests, message):
    with pytest.raises(ValueError, match=message):
        audit.measure(predict, images, tests=tests)


def test_an_attack_does_not_depend_on_the_labels():
    first, second = (audit.measure(linear, IMAGES, y, tests="pgd-l2") for y in (None, LABELS))
    np.testing.assert_array_equal(first.outcomes["pgd-l2"].flips, second.outcomes["pgd-l2"].flips)
