import dataclasses
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

from gaussjax import data, models, penalties, spectral
from gaussjax.train import Recipe, Run, fit
from gaussjax.train.objective import objective
from gaussjax.train.step import make_optimizer
from gaussjax.train.validation import split_rows
from tests import reference as ref
from tests.train.test_loop import stripes

RECIPE = Recipe(batch_size=8, validation_fraction=0.2, shift_images=0)


def test_penalties_add_with_their_weights():
    model, x, labels = nnx.Linear(3, 2, rngs=nnx.Rngs(0)), ref.noise(4, 3), np.array([0, 1, 1, 0])
    weights = {"gradient_penalty": 2.0, "spectral_penalty": 3.0, "loss_gradient_penalty": 5.0}
    recipe = Recipe(adversarial_radius=0.5, **weights)
    _, metrics = jax.jit(lambda: objective(jax.random.key(0), model, x, labels, recipe))()
    kernel = np.asarray(model.kernel[...])
    expected = 2.25 * (kernel**2).sum() + 3 * np.linalg.norm(kernel, 2) ** 2
    expected += 5 * penalties.loss_gradient_norm(model, x, labels)
    assert float(metrics["penalty"]) == pytest.approx(float(expected), rel=1e-4)


def test_sgd_has_momentum_weight_decay_and_halving():
    recipe = Recipe(2, 2, 0.1, "halving", optimizer="sgd", halve_every=1, weight_decay=0.5)
    optimizer, w = make_optimizer(recipe, 2), np.float32(2)
    state, velocity = optimizer.init(w), 0
    for rate in (0.1, 0.1, 0.05):
        update, state = optimizer.update(np.float32(1), state, w)
        velocity = 0.9 * velocity + 1 + 0.5 * w
        assert update == pytest.approx(-rate * velocity)


def test_a_subset_follows_the_seed_and_avoids_the_validation_images():
    first, second = (
        split_rows(99, dataclasses.replace(RECIPE, examples=9, seed=s)) for s in (0, 1)
    )
    assert len(set(first[0]) - set(first[1])) == 9
    assert set(first[0]) != set(second[0])
    np.testing.assert_array_equal(first[1], second[1])


def test_sequences_train_from_fasta_with_projection_and_sparse_validation(tmp_path):
    for name, residues in [("pos", "WWWC"), ("neg", "AAGC")]:
        (tmp_path / f"{name}-train.fasta").write_text(f">x\n{residues}\n" * 20)
    settings = {"spectral_radius": 0.5, "spectral_decay": 0.1, "substitution": 0.1}
    recipe = dataclasses.replace(RECIPE, epochs=9, learning_rate=0.1, validate_every=5, **settings)
    spec = models.resolve("vgg-protein", width=2, stages=((2,),))
    run = fit(spec, data.load(tmp_path, "train"), recipe, tmp_path / "run", quiet=True)
    assert [(row["epoch"], row["validation_error"]) for row in run.history][1:] == [(9, 0)]
    assert spectral.matrix_norm(run.load_model().head.kernel[...]) == pytest.approx(0.5, rel=1e-3)


def test_a_ckn_is_fitted_without_labels_at_epoch_0_and_then_end_to_end(tmp_path):
    spec = models.resolve("ckn2", width=4, filters=(1,), patches=(3,), strides=(4,), whiten=False)
    run = fit(spec, stripes(), dataclasses.replace(RECIPE, epochs=1), tmp_path, quiet=True)
    assert [(row["epoch"], row["validation_error"]) for row in run.history] == [(0, 0), (1, 0)]
    assert Run(tmp_path).load_model().spec.image_size == (8, 8)


@pytest.mark.parametrize(
    ("images", "changes", "message"),
    [
        (np.zeros((20, 3, 8, 8), "f4"), {}, "channels last"),
        (np.full((20, 8, 8, 3), 255, "f4"), {}, "pixels up to 255"),
        (np.zeros((20, 8, 20), "f4"), {}, "holds sequences"),
        (np.zeros((20, 8, 8, 3), "f4"), {"examples": 17}, "at most the 16"),
        (np.zeros((20, 8, 8, 3), "f4"), {"pgd_radius": -1.0}, "pgd_radius is -1"),
    ],
)
def test_what_cannot_work_is_refused_before_training(tmp_path, images, changes, message):
    dataset = data.Dataset("mine", images, np.arange(20, dtype="i4") % 2, 2)
    with pytest.raises(ValueError, match=message):
        fit(models.resolve("vgg11"), dataset, dataclasses.replace(RECIPE, **changes), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_format_1_opens_and_resumes(tmp_path):
    """It was stopped after the first of two epochs, and names only the settings of its day."""
    folder = shutil.copytree(Path(__file__).with_name("run_format_1"), tmp_path / "run")
    run, glyphs = Run(folder), data.load("synthetic", "train", limit=40)
    logits = nnx.jit(lambda model: model(glyphs.images[:1]))(run.load_model())
    np.testing.assert_allclose(logits[0, :3], [0.329465, 0.277989, -0.046509], atol=1e-4)
    spec = models.resolve("gaussnet18", width=2, blocks=(1, 1))
    before = run.history
    resumed = fit(spec, glyphs, Recipe(epochs=2, batch_size=8), folder, quiet=True)
    assert (resumed.history[:1], resumed.epoch) == (before, 2)
