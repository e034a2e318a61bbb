import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import ndimage, special

from gaussjax import nn, penalties
from gaussjax.ops import augment
from tests import reference as ref

KEY = jax.random.key(0)
X, LABELS = ref.noise(6, 2), np.array([0, 1, 2, 0, 1, 2])
W, V = ref.weights(2, 5), ref.weights(5, 3, seed=2)
LABEL_FREE = {
    "gradient_norm": penalties.gradient_norm,
    "adversarial": lambda f, x: penalties.adversarial(f, x, epsilon=0.3, steps=2),
    "deformation": lambda f, x: penalties.deformation(KEY, f, x, count=2),
    "tangent": lambda f, x: penalties.tangent(KEY, f, x, count=2),
}


def network(w):
    return lambda x: jnp.tanh(x @ w) @ V


def logits(x, w=W):
    return np.tanh(np.float64(x) @ w) @ V


def jacobians(w):
    """By hand: (example, input, class)."""
    return np.einsum("dh,nh,hk->ndk", w, 1 - np.tanh(np.float64(X) @ w) ** 2, V)


def finite_differences(function, w, step=1e-5):
    changes = step * np.eye(w.size).reshape(-1, *w.shape)
    return np.reshape([function(w + c) - function(w - c) for c in changes], w.shape) / (2 * step)


def assert_matches(penalty, by_hand):
    value, gradient = jax.jit(jax.value_and_grad(lambda w: penalty(network(w))))(W)
    assert value == pytest.approx(by_hand(W), rel=1e-4)
    np.testing.assert_allclose(gradient, finite_differences(by_hand, W), rtol=2e-3, atol=1e-4)


def test_gradient_norm_takes_each_classes_worst_example():
    assert_matches(
        lambda f: penalties.gradient_norm(f, X), lambda w: (jacobians(w) ** 2).sum(1).max(0).sum()
    )


def test_grad_l2_is_a_mean_over_examples():
    def by_hand(w):
        residuals = special.softmax(logits(X, w), 1) - np.eye(3)[LABELS]
        return (np.einsum("ndk,nk->nd", jacobians(w), residuals) ** 2).sum(1).mean()

    assert_matches(lambda f: penalties.loss_gradient_norm(f, X, LABELS), by_hand)


def draws(count):
    """What `draw=noise` gives inside a penalty."""
    return np.stack([noise(k, X) for k in jax.random.split(jax.random.split(KEY)[1], count)], 1)


def noise(key, x):
    return x + jax.random.normal(key, x.shape)


def test_tangent_ranks_by_squares():
    tangents = draws(4)
    assert_matches(
        lambda f: penalties.tangent(KEY, f, X, count=4, draw=noise),
        lambda w: (np.einsum("ndk,njd->njk", jacobians(w), tangents) ** 2).sum(1).max(0).sum(),
    )


def test_deformation_compares_each_version_with_its_own_example():
    versions = draws(4)
    assert_matches(
        lambda f: penalties.deformation(KEY, f, X, count=4, draw=noise),
        lambda w: ((logits(versions, w) - logits(X, w)[:, None]) ** 2).max((0, 1)).sum(),
    )


def test_adversarial_finds_the_brute_force_rise_and_screening_stays_below_it():
    turns = np.exp(2j * np.pi * np.arange(3000) / 3000)
    moved = X[:, None] + 0.05 * np.stack([turns.real, turns.imag], 1)
    exact = ((logits(moved) - logits(X)[:, None]).max((0, 1)) ** 2).sum()

    @jax.jit
    def both(w):
        options = {"epsilon": 0.05, "steps": 20}
        return [penalties.adversarial(network(w), X, candidates=n, **options) for n in (None, 2)]

    whole, screened = both(W)
    assert whole == pytest.approx(exact, rel=1e-3)
    assert 0.9 * whole < screened <= whole * (1 + 1e-5)


def test_a_linear_model_has_its_closed_forms_and_gradients():
    def both(w):
        rise = penalties.adversarial(lambda x: x @ w, X, epsilon=0.5)
        return rise + penalties.gradient_norm(lambda x: x @ w, X)

    value, gradient = jax.jit(jax.value_and_grad(both))(W)
    assert value == pytest.approx(1.25 * (W**2).sum(), rel=1e-5)
    np.testing.assert_allclose(gradient, 2.5 * W, rtol=1e-4)


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_pgd_training_follows_the_cross_entropy_even_when_it_is_confident(norm):
    x, labels = np.float64(X), logits(X).argmax(1)
    for _ in range(5):
        rivals = special.softmax(np.where(np.eye(3)[labels], -np.inf, 300 * logits(x)), 1)
        g = np.einsum("dh,nh,hk,nk->nd", W, 1 - np.tanh(x @ W) ** 2, V, rivals - np.eye(3)[labels])
        if norm == "linf":
            x = X + (x - X + 0.01 * np.sign(g)).clip(-0.02, 0.02)
        else:
            change = x - X + 0.006 * g / np.linalg.norm(g, axis=1, keepdims=True)
            x = X + change * np.minimum(1, 0.02 / np.linalg.norm(change, axis=1, keepdims=True))
    found = penalties.adversarial_examples(
        lambda x: 300 * network(W)(x), X, labels, epsilon=0.02, norm=norm
    )
    np.testing.assert_allclose(found, x, atol=1e-5)


def test_many_classes_are_sampled_with_a_key_and_exact_without():
    wide = ref.weights(2, 1000)
    estimate = jax.jit(lambda key: penalties.gradient_norm(lambda x: x @ wide, X, key=key))
    estimates = [estimate(key) for key in jax.random.split(KEY, 100)]
    assert np.std(estimates) > 0
    assert np.mean(estimates) == pytest.approx((wide**2).sum(), rel=0.06)
    assert estimate(None) == pytest.approx((wide**2).sum(), rel=1e-4)


@pytest.mark.parametrize("name", LABEL_FREE)
def test_a_dead_network_on_sequences_has_a_zero_gradient(name):
    def value(w):
        return LABEL_FREE[name](lambda x: jax.nn.relu(x @ w).sum(1), np.zeros((2, 6, 2), "f4"))

    assert not np.any(jax.jit(jax.grad(value))(0 * W))


class Normed(nnx.Module):
    def __init__(self):
        self.layer = nnx.Linear(2, 3, rngs=nnx.Rngs(0))
        self.norm = nnx.BatchNorm(3, rngs=nnx.Rngs(0))

    def __call__(self, x):
        return jnp.tanh(self.norm(self.layer(x)))


def test_batch_norm_neither_leaks_nor_changes():
    model = Normed()
    before = jax.tree.map(np.array, nnx.state(model))
    terms = nnx.jit(lambda m, x: penalties.gradient_norm(m, x, per_class=True))
    alone = [terms(model, X[i : i + 1]) for i in range(len(X))]
    np.testing.assert_allclose(terms(model, X), np.max(alone, axis=0), rtol=1e-5)
    chex.assert_trees_all_equal(nnx.state(model), before)
    with pytest.raises(ValueError, match="training mode"):
        penalties.gradient_norm(lambda x: model(x), X)


def test_with_batch_statistics_a_penalty_cannot_gain_by_shrinking_the_weights():
    model = Normed()
    penalty = nnx.jit(
        nnx.grad(lambda m: penalties.gradient_norm(nn.with_batch_statistics(m, X), X))
    )
    gradient, kernel = penalty(model).layer.kernel[...], model.layer.kernel[...]
    assert abs(np.vdot(gradient, kernel)) < 1e-2 * np.linalg.norm(gradient)
    np.testing.assert_allclose(nn.with_batch_statistics(model, X)(X[:2]), model(X)[:2], atol=1e-5)


def test_tangents_are_the_start_of_the_deformations():
    images = ndimage.gaussian_filter(ref.noise(2, 28, 28, 1), (0, 3, 3, 0))

    @jax.jit
    def both(key):
        a, b = (augment.random_deformation(key, images, strength=s, shift=0) for s in (0.01, -0.01))
        return (a - b) / 0.02, augment.random_tangent(jax.random.split(key)[0], images)

    np.testing.assert_allclose(*(x[:, 1:-1, 1:-1] for x in both(KEY)), atol=2e-4)


def test_substitution_redraws_a_share_of_the_letters_and_no_padding():
    sequences = np.full((400, 60, 20), 0.05, "f4")
    sequences[:, :50] = np.eye(20)[0]
    mutated = np.asarray(jax.jit(augment.random_substitution)(KEY, sequences))
    changed = (mutated != sequences).any(-1)
    assert not changed[:, 50:].any()
    assert changed[:, :50].mean() == pytest.approx(0.5 * 0.1 * 0.95, rel=0.15)
    np.testing.assert_allclose(mutated.sum(-1), 1, rtol=1e-6)
