import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gaussjax import data, models
from gaussjax.cli.main import main
from gaussjax.train import Recipe, Run, fit

HOSTILE = "<img src=x onerror=alert(1)>$x_$"
MODULE = "import numpy as np\ndef predict(x): return np.asarray(x)[:, 0, :2, 0]\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    spec, recipe = models.resolve("resnet18", width=4, blocks=(1, 1)), Recipe(1, batch_size=16)
    glyphs, folder = data.load("synthetic", "train", limit=40), tmp_path_factory.mktemp("run")
    return str(fit(spec, glyphs, recipe, folder, source="synthetic", quiet=True).folder)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for number in range(6):
        path = tmp_path / "photos" / [HOSTILE, "b"][number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(9 + number, 12, 3), dtype="u1")).save(path)
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return ["audit", "mine:predict", "--data", "photos", "--image-size", "8", "--out", "out"]


def record(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


def test_a_host_function_on_a_folder_gives_a_page_in_which_names_stay_text(photos, capsys):
    Path("classes.txt").write_text(f"b\n{HOSTILE}\n")
    main([*photos, "--classes", "classes.txt", "--tests", "shift", "crop"])
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert page.count(' src="') == page.count(' src="data:image/png') == 8
    assert f"{record()['error']['value']:.2%}" in capsys.readouterr().out


def test_labels_that_cannot_line_up_are_explained_and_the_threshold_sets_the_status(photos, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*photos, "--tests", "gaussnet", "--max-flip-rate", "0.01"])
    assert stop.value.code == 3
    assert "error" not in record()
    assert "cannot serve as labels" in capsys.readouterr().out
    main([*photos, "--tests", "gaussnet", "--max-flip-rate", "0.99"])


def test_a_converted_model_is_a_run_that_can_be_compared_with_its_original(run, capsys):
    before = {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}
    convert = ["convert", run, "--images", "40", "--batch-size", "16", "--method", "both"]
    main([*convert, "--out", "new"])
    assert "stem.conv" in capsys.readouterr().out
    spec = Run("new").load_model().spec
    assert (spec.subsample, spec.gauss, spec.class_names[0]) == ("gaussian", "spatial", "glyph 0")
    with pytest.raises(SystemExit, match="choose another folder"):
        main([*convert, "--out", run])
    assert all(path.read_bytes() == content for path, content in before.items())

    main(["audit", run, "--against", "new", "--images", "8", "--tests", "rotate", "--out", "out"])
    found = record()
    assert found["most_to_blame"].startswith("blocks.1")
    assert (len(found["bounds"]), len(found["against"]["difference"]["tests"]["rotate"])) == (3, 3)
    assert "Second minus first" in capsys.readouterr().out
