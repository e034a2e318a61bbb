import pytest

from gaussjax import models
from gaussjax.cli import main as entry


@pytest.fixture(autouse=True)
def _small_presets(monkeypatch, tmp_path):
    for name in ("resnet18", "gaussnet18"):
        monkeypatch.setitem(models.PRESETS, name, models.resolve(name, blocks=(1, 1)))
    monkeypatch.setattr(entry, "prepare_process", lambda: None)
    monkeypatch.chdir(tmp_path)
