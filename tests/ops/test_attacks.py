import jax
import numpy as np
import pytest

from gaussjax import pgd
from tests import reference as ref

X = np.random.default_rng(0).uniform(0, 1, (200, 4, 4, 3)).astype(np.float32)
W1, W2 = ref.weights(48, 32) / 3, ref.weights(32, 5, seed=2)
ORDERS = {"l2": 2, "linf": np.inf}


def network(x):
    return jax.nn.relu((x.reshape(len(x), -1) - 0.5) @ W1) @ W2


@pytest.mark.parametrize("confidence", [1, 1e4])
@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_finds_the_optimum_of_a_linear_model_however_confident(norm, confidence):
    w, x = W1[:, :2], 0.4 + X / 5
    found = pgd(
        lambda x: confidence * x.reshape(len(x), -1) @ w, x, [0] * 200, epsilon=0.1, norm=norm
    )
    slope = w[:, 1] - w[:, 0]
    best = np.sign(slope) if norm == "linf" else slope / np.linalg.norm(slope)
    ref.assert_close(found, x + 0.1 * best.reshape(4, 4, 3))


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_stays_in_the_ball_and_the_range_and_treats_images_apart(norm):
    labels = network(X).argmax(1)
    found = np.asarray(pgd(network, X, labels, epsilon=0.3, norm=norm, steps=3))
    assert np.linalg.norm((found - X).reshape(200, -1), ORDERS[norm], 1).max() <= 0.3 + 1e-6
    assert 0 <= found.min() <= found.max() <= 1
    ref.assert_close(pgd(network, X[:3], labels[:3], epsilon=0.3, norm=norm, steps=3), found[:3])


def test_the_best_iterate_is_kept_and_a_flat_model_gives_no_nan():
    def bump(x):
        return jax.numpy.concatenate([0 * x, -((x - 0.51) ** 2)], 1)

    assert pgd(bump, [[0.5]], [0], epsilon=0.4, steps=1) == 0.5
    assert pgd(lambda x: 0 * bump(x), [[0.5]], [0], epsilon=0.4) == 0.5


@pytest.mark.external
@pytest.mark.parametrize("steps", [5, 20, 50])
@pytest.mark.parametrize(("norm", "epsilon"), [("l2", 0.25), ("linf", 0.04)])
def test_is_at_least_as_strong_as_foolbox(norm, epsilon, steps):
    import foolbox
    import torch

    w1, w2, labels = torch.tensor(W1), torch.tensor(W2), np.array(network(X).argmax(1))
    twin = torch.nn.Module().eval()
    twin.forward = lambda x: torch.relu((x.flatten(1) - 0.5) @ w1) @ w2
    model, theirs = foolbox.PyTorchModel(twin, (0, 1)), []
    torch.manual_seed(0)
    kind = foolbox.attacks.L2PGD if norm == "l2" else foolbox.attacks.LinfPGD
    for options in [{}, {"rel_stepsize": 2.5 / steps}, {"rel_stepsize": 0.25}]:
        attack = kind(steps=steps, **options)
        fooled = attack(model, torch.tensor(X), torch.tensor(labels).long(), epsilons=epsilon)[2]
        theirs.append(int(fooled.sum()))
    found = pgd(network, X, labels, epsilon=epsilon, norm=norm, steps=steps)
    assert 20 < max(theirs) <= (network(found).argmax(1) != labels).sum() < 200
