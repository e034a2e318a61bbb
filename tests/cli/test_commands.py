import json
import subprocess
import sys

import pytest
from PIL import Image

from gaussjax.cli import main as entry

SMALL = ["--data", "synthetic", "--width", "4", "--epochs", "2", "--batch-size", "16"]
SMALL += ["--train-images", "60"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_compare_writes_a_table_and_figure_that_audit_reproduces(tmp_path, capsys):
    entry.main(["compare", *SMALL, "--models", "resnet18", "gaussnet18", "--test-images", "30"])
    folder = tmp_path / "runs" / "compare"
    table = (folder / "table.md").read_text(encoding="utf-8")
    assert table in capsys.readouterr().out
    assert "synthetic glyphs test set, 30 images" in table
    assert Image.open(folder / "sensitivity.png").width > 1000
    stored = json.loads((folder / "results.json").read_text())["models"]["gaussnet18"]
    assert len(stored["epochs"]) == 2

    entry.main(["audit", str(folder / "gaussnet18"), "--images", "30", "--out", "new"])
    audited = json.loads((tmp_path / "new" / "report.json").read_text())
    assert all(audited[name] == stored["test"][name] for name in ("delta1", "delta2", "error"))
    assert f"{audited['delta1']['value']:.2%}" in capsys.readouterr().out


def test_train_again_resumes(capsys):
    entry.main(["train", *SMALL])
    first = capsys.readouterr()
    entry.main(["train", *SMALL])
    second = capsys.readouterr()
    assert "epoch 2/2" in first.err
    assert "epoch 2/2" not in second.err
    assert first.out == second.out


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["train", "--data", "nowhere"], "'nowhere' does not exist"),
        (["train", *SMALL, "--model", "vgg"], "model is 'vgg'"),
        (["train", *SMALL, "--sigma", "-1"], "sigma is -1"),
        (["train", *SMALL, "--learning-rate", "0"], "learning_rate is 0"),
        (["compare", *SMALL, "--models", "resnet18", "vgg"], "model is 'vgg'"),
        (["train", *SMALL, "--pgd-norm", "linf"], "does nothing without --pgd-radius"),
        (["audit", "."], "has no run.json"),
    ],
)
def test_a_mistake_prints_one_line_and_writes_nothing(tmp_path, args, message):
    with pytest.raises(SystemExit) as stop:
        entry.main(args)
    assert message in stop.value.code
    assert "\n" not in stop.value.code
    assert not list(tmp_path.iterdir())


def test_help_does_not_import_jax():
    code = """
import atexit, sys
from gaussjax.cli.main import main
atexit.register(lambda: print("jax" in sys.modules))
main(["compare", "--help"])
"""
    output = python(code).stdout
    assert "--epochs" in output
    assert output.endswith("False\n")


def test_pure_functions_load_no_framework_and_change_no_setting():
    code = """
import sys, jax
before = dict(jax.config.values)
import gaussjax
images = gaussjax.gaussian_filter(jax.numpy.ones((2, 4, 4, 3)), 1.0)
gaussjax.shift_sensitivity(lambda x: x.mean((1, 2)), images), gaussjax.gauss_conv
print({"flax", "optax", "orbax", "matplotlib", "pooch"} & set(sys.modules))
print(before.items() <= dict(jax.config.values).items())
"""
    assert python(code).stdout == "set()\nTrue\n"


def test_a_folder_is_compared_and_its_run_audited_with_norms(tmp_path, capsys):
    for number in range(24):
        path = tmp_path / "pets" / ["train", "train", "test"][number % 3] / "ab"[number % 2]
        path.mkdir(parents=True, exist_ok=True)
        Image.new("L", (5 + number, 9), 30 + 180 * (number % 2)).save(path / f"{number}.png")
    options = "--data pets --image-size 2 --width 2 --epochs 1 --batch-size 4 --models vgg-mnist"
    entry.main(["compare", *options.split()])
    entry.main(["audit", "runs/compare/vgg-mnist", "--tests", "gaussnet", "--norms"])
    assert "Certified ℓ2 radius" in capsys.readouterr().out
    norms = json.loads((tmp_path / "runs/audit/vgg-mnist/report.json").read_text())["norms"]
    assert norms["names"] == ["a", "b"]
    assert max(norms["bounds"]["gradient"]) <= max(norms["bounds"]["upper"])
