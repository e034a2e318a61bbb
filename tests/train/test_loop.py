import dataclasses
import json
import shutil

import chex
import numpy as np
import pytest
from flax import nnx

from gaussjax import models
from gaussjax.data import Dataset, Preprocessing
from gaussjax.train import Recipe, Run, fit, loop
from gaussjax.train.validation import split_rows
from tests import reference as ref

SPEC = models.resolve("gaussnet18", width=4, blocks=(1, 1))
RECIPE = Recipe(epochs=3, batch_size=8, learning_rate=2e-2, validation_fraction=0.2)


def stripes(count=120):
    """Rows or columns, sorted by class as files often are."""
    labels = np.arange(count, dtype=np.int32) * 2 // count
    wave = np.broadcast_to(np.arange(8) // 2 % 2, (8, 8))
    images = 0.4 * np.stack([wave, wave.T])[labels, ..., None] + 0.2 + ref.noise(count, 8, 8, 1) / 4
    return Dataset("stripes", images.astype(np.float32), labels, 2)


def train(folder, spec=SPEC, data=None, **changes):
    return fit(spec, data or stripes(), dataclasses.replace(RECIPE, **changes), folder, quiet=True)


def timeless(history):
    return [row | {"seconds": None} for row in history]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "moved")


def test_learns_and_describes_itself(finished, copy):
    run, data = Run(copy), stripes()
    assert [row["epoch"] for row in run.history] == [1, 2, 3]
    assert run.history[-1]["validation_error"] == 0
    assert run.history == json.loads((copy / "metrics.json").read_text())
    assert run.manifest["format_version"] == 1
    model = run.load_model()
    whole = Preprocessing((8, 8), crop_fraction=1, channels=1)
    expected = dataclasses.replace(SPEC, num_classes=2, in_channels=1, preprocessing=whole)
    assert model.spec == expected
    assert model.standardize.mean[...] == pytest.approx(data.images.mean(), abs=0.01)
    np.testing.assert_array_equal(model(data.images[::9]).argmax(1), data.labels[::9])


def test_an_interrupted_run_resumes_bit_for_bit(finished, tmp_path, monkeypatch):
    validate, calls = loop.validate, []

    def interrupt_second(*args):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return validate(*args)

    monkeypatch.setattr(loop, "validate", interrupt_second)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path)
    assert Run(tmp_path).epoch == 1
    (tmp_path / "checkpoints" / "2.orbax-checkpoint-tmp").mkdir()  # as a kill during a save leaves
    resumed = train(tmp_path)
    assert len(calls) == 4
    assert timeless(resumed.history) == timeless(finished.history)
    chex.assert_trees_all_equal(nnx.state(resumed.load_model()), nnx.state(finished.load_model()))


def test_rerunning_a_finished_run_changes_nothing(copy):
    before = contents(copy)
    train(copy)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": 4}, "epochs 3, not 4"),
        ({"spec": dataclasses.replace(SPEC, sigma=1.0)}, "sigma 0.763, not 1.0"),
        ({"data": stripes().take(slice(None, None, -1))}, "data_fingerprint"),
    ],
)
def test_other_settings_are_refused_and_destroy_nothing(copy, changes, message):
    before = contents(copy)
    with pytest.raises(ValueError, match=message):
        train(copy, **changes)
    assert contents(copy) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(ValueError, match="not a run"):
        train(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_trainers_cannot_share_a_folder(tmp_path):
    with Run.claim(tmp_path, {}, {}), pytest.raises(ValueError, match="Another process"):
        train(tmp_path)


def test_a_diverged_loss_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="lower learning_rate"):
        train(tmp_path, learning_rate=1e37)
    with pytest.raises(ValueError, match="no checkpoint yet"):
        Run(tmp_path).load_model()


def test_mixed_precision_learns_too(tmp_path):
    run = train(tmp_path, dataclasses.replace(SPEC, dtype="bfloat16"))
    assert run.history[-1]["validation_error"] == 0


def test_a_newer_format_or_a_damaged_folder_is_named(copy):
    shutil.rmtree(copy / "checkpoints" / "3" / "params")
    with pytest.raises(ValueError, match="cannot be read"):
        Run(copy).load_model()
    (copy / "run.json").write_text('{"format_version": 2}')
    with pytest.raises(ValueError, match="upgrade gaussjax"):
        Run(copy)
    (copy / "run.json").write_text("{")
    with pytest.raises(ValueError, match="is damaged"):
        Run(copy)


def test_validation_rows_are_apart_from_training_and_the_same_for_every_seed():
    training, validation = split_rows(120, RECIPE)
    assert sorted([*training, *validation]) == list(range(120))
    assert len(validation) == 24
    assert set(stripes().labels[validation]) == {0, 1}
    np.testing.assert_array_equal(
        split_rows(120, dataclasses.replace(RECIPE, seed=5))[1], validation
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"epochs": 0},
        {"learning_rate": 0},
        {"validation_fraction": 1},
        {"batch_size": 97},
        {"stop_at_target": True},
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, changes):
    with pytest.raises(ValueError, match="; use"):
        train(tmp_path, **changes)
    assert not list(tmp_path.iterdir())


def test_target_error_keeps_and_loads_the_nearest_epoch(finished, tmp_path, monkeypatch):
    validate, errors, seen = loop.validate, iter([0.5, 0.22, 0.1]), []

    def scripted(model, *args):
        seen.append(np.array(model.head.kernel[...]))
        return validate(model, *args) | {"validation_error": next(errors)}

    monkeypatch.setattr(loop, "validate", scripted)
    run = train(tmp_path, target_error=0.2)
    assert (run.chosen_epoch, run.epoch) == (2, 3)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["2", "3"]
    np.testing.assert_array_equal(run.load_model().head.kernel[...], seen[1])


def test_stopping_at_the_target_is_final(tmp_path, monkeypatch):
    validate, errors = loop.validate, iter([0.22, 0.1])
    monkeypatch.setattr(
        loop, "validate", lambda *a: validate(*a) | {"validation_error": next(errors)}
    )
    for _ in range(2):
        run = train(tmp_path, target_error=0.2, stop_at_target=True)
        assert (run.chosen_epoch, run.epoch) == (1, 2)


def test_the_stable_preset_brings_a_penalty_that_starts_late(tmp_path):
    recipe = dataclasses.replace(RECIPE, epochs=4)
    run = fit(SPEC, stripes(), recipe, tmp_path, name="gaussnet18-stable", quiet=True)
    assert [row["train_penalty"] > 0 for row in run.history] == [False, True, True, True]
    assert Recipe(shift_penalty=0).for_model("gaussnet18-stable").shift_penalty == 0
    assert Recipe().for_model("gaussnet18").shift_penalty == 0


def test_augmentation_changes_the_batches(finished, tmp_path):
    first = train(tmp_path, shift_augmentation=2).history[0]
    assert first["train_loss"] != finished.history[0]["train_loss"]
