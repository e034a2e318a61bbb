import functools

import jax
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st

from gaussjax import audit, models, penalties, pgd
from tests import reference as ref

SMALL = {
    "gaussnet18-stable": {"blocks": (1, 1)},
    "vgg-mnist": {"stages": ((1,),), "in_channels": 3},
}


@functools.cache
def case(name):
    """A model with uneven statistics, its bound, and what an attacker can find on it."""
    model = models.create(name, width=2, num_classes=3, rngs=nnx.Rngs(0), **SMALL[name])
    model.standardize.std[...] = np.array([0.1, 0.3, 0.2], "f4")
    if isinstance(model, models.ResNet):
        model.stem.norm.var[...] /= 25
    model.eval()

    @jax.jit
    def probe(x, epsilon):
        logits = model(x)
        rise = penalties.adversarial(model, x, epsilon=epsilon, steps=2, per_class=True)
        slopes = penalties.gradient_norm(model, x, per_class=True), rise / epsilon**2
        attacked = pgd(model, x, logits.argmax(1), epsilon=epsilon, steps=5, bounds=(-9, 9))
        return logits, slopes, model(attacked)

    return model, models.feature_lipschitz(model, np.zeros((1, 4, 4, 3))), probe


@pytest.mark.parametrize("name", SMALL)
@settings(max_examples=10)
@given(seed=st.integers(0, 999), epsilon=st.floats(0.01, 3))
def test_no_slope_exceeds_the_bound_and_no_attack_succeeds_inside_a_radius(name, seed, epsilon):
    (model, lipschitz, probe), x = case(name), ref.noise(1, 4, 4, 3, seed=seed)
    logits, slopes, _ = probe(x, epsilon)
    head = model.head.kernel[...]
    assert (np.sqrt(slopes) <= lipschitz * np.linalg.norm(head, axis=0)).all()
    (radius,) = models.certified_radii(logits, head, lipschitz)
    assert probe(x, float(radius))[2].argmax() == logits.argmax()


def test_the_bounds_meet_on_a_network_that_is_linear():
    options = {"stages": ((1,),), "size": 1, "width": 1, "num_classes": 2}
    model = models.create("vgg-mnist", rngs=nnx.Rngs(0), **options)
    model.stages[0][0].kernel[...] = np.full((1, 1, 1, 1), 3, "f4")
    images = 0.9 + ref.noise(2, 4, 4, 1) / 20
    report = models.norm_report(model, images, training_images=100)
    head = np.abs(model.head.kernel[0])
    for name in ("gradient", "adversarial", "upper"):
        np.testing.assert_allclose(report["bounds"][name], head * 3 / 0.25 / 4, rtol=1e-4)
    distances = (images.mean((1, 2, 3)) - 0.5) * 4  # to the images whose mean is 0.5
    assert report["certified_radius"] == pytest.approx(distances.mean(), rel=1e-4)
    margin = np.abs(np.diff(model(images))).mean()
    reach = np.linalg.norm(images.reshape(2, -1), axis=1).max()
    assert report["margin_bound"] == pytest.approx(3 * head.max() * reach / margin / 10, rel=1e-4)


@pytest.mark.parametrize(("name", "count"), [("vgg11", 9_750_922), ("vgg-mnist", 1_553_984)])
def test_the_talks_networks_have_their_published_sizes(name, count):
    model = nnx.eval_shape(lambda: models.create(name, rngs=nnx.Rngs(0)))
    assert sum(p.size for p in jax.tree.leaves(nnx.state(model, nnx.Param))) == count


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=2), st.integers(1, 9))
def test_auroc50_counts_positives_above_the_top_negatives(pairs, count):
    scores, labels = np.transpose([*pairs, (5, True), (5, False)])
    top = sorted(scores[labels == 0], reverse=True)
    shares = [np.mean(scores[labels == 1] > negative) for negative in top]
    assert audit.auroc50(scores, labels, negatives=count) == pytest.approx(np.mean(shares[:count]))
    half = np.repeat(shares, 2)[: len(shares)].mean()
    assert audit.auroc_to_rate(scores, labels) == pytest.approx(half)
