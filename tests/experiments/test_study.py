import dataclasses
import importlib
from pathlib import Path

import pytest

from experiments import cells, headline, paper, study, table_1
from experiments.cells import Cell, Preset
from experiments.store import Table
from experiments.study import Study
from gaussjax import models
from gaussjax.data import Dataset
from gaussjax.train import Recipe
from tests import reference as ref

COLUMNS = {"model": str, "dataset": str, "preset": str, "seed": int, "error": float}
KEY = {"model": "a b=1", "dataset": "cifar10", "preset": "cpu", "seed": 0}
CLEAN = "model,dataset,preset,seed,error\na b=1,cifar10,cpu,0,0.25\n"


def test_a_cell_is_trained_once_and_stored(tmp_path, monkeypatch):
    noise = Dataset("noise", ref.noise(20, 8, 8, 3), (ref.noise(20) > 0).astype("i4"), 2)
    recipe = Recipe(epochs=2, batch_size=8, validation_fraction=0.2)
    monkeypatch.setitem(cells.PRESETS, "cpu", Preset(2, 2, recipe))
    monkeypatch.setattr(study.data, "load", lambda *_: noise)
    cell = Cell("resnet18", seed=1).changed(blocks=(1,), shift_augmentation=1)
    first = Study(results=tmp_path / "results", runs=tmp_path / "runs")
    dataclasses.replace(first, only=("gaussnet18",)).complete([cell])
    assert first.result(cell) is None

    first.complete([cell])
    row = first.result(cell)
    assert (row["width"], row["epochs"], row["seed"], row["images"]) == (2, 2, 1, 20)
    assert [epoch["epoch"] for epoch in first.histories([cell])[cell.label]] == [1, 2]
    dataclasses.replace(first, runs=tmp_path / "elsewhere").complete([cell])
    assert not (tmp_path / "elsewhere").exists()


def test_replacing_a_cell_keeps_the_others(tmp_path):
    table = Table(tmp_path / "table.csv", COLUMNS)
    for seed, error in [(1, 0.5), (0, 0.1), (0, 0.25)]:
        table.replace(KEY | {"seed": seed}, [{"error": error}])
    assert table.path.read_text() == f"{CLEAN}a b=1,cifar10,cpu,1,0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n\r\n"),
        f"\ufeff{CLEAN},,,,\n",
        CLEAN.replace("model", "Model").replace(",", ";"),
    ],
)
def test_a_table_saved_by_a_spreadsheet_reads_alike(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    assert Table(tmp_path / "table.csv", COLUMNS).rows() == [KEY | {"error": 0.25}]


@pytest.mark.parametrize("text", [CLEAN.replace("0.25", "a quarter"), "model\nx\n"])
def test_a_damaged_table_is_named_and_kept(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=r"table\.csv"):
        Table(tmp_path / "table.csv", COLUMNS).replace(KEY, [{"error": 0.1}])
    assert (tmp_path / "table.csv").read_text() == text


@pytest.mark.parametrize("name", ["resnet18", "gaussnet18", "gaussnet50"])
def test_table_1_is_the_papers(name):
    parameters, outputs = table_1.count_values(models.resolve(name))
    assert parameters == paper.SIZES[name][0]
    assert 8 * outputs / 2**20 == pytest.approx(paper.SIZES[name][1], rel=0.02)


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        ("tables_2_to_5", "cpu"),
        ("tables_2_to_5", "full-width"),
        ("figure_7", "cpu"),
        ("stable", "cpu"),
    ],
)
def test_committed_tables_are_those_of_the_stored_results(name, preset, tmp_path, monkeypatch):
    stored = Study(preset=preset, draw=True)
    committed = stored.output(f"{name}.md").read_text("utf-8")
    monkeypatch.setattr(Study, "output", lambda _, file: tmp_path / file)
    getattr(importlib.import_module(f"experiments.{name}"), name)(stored)
    assert (tmp_path / f"{name}.md").read_text("utf-8") == committed


def test_the_readme_shows_the_stored_results():
    readme = Path(__file__).parents[2] / "README.md"
    assert headline.table(Study(draw=True)) in readme.read_text("utf-8")
