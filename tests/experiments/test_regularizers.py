import dataclasses
import importlib
import math

import numpy as np
import pytest

from experiments.options import Options
from experiments.regularizers import tables
from experiments.regularizers.columns import Column
from experiments.regularizers.homology import Domains
from experiments.regularizers.methods import BASELINE, Ladder
from experiments.regularizers.tuning import Tuner, complete
from gaussjax.train.loop import DivergedError

PEAKS = {"learning_rate": 1, "weight_decay": 100, "gradient_penalty": 0.1}
LADDERS = dict.fromkeys(["learning_rate", BASELINE, "‖∇f‖²"], Ladder(1, 10))


@dataclasses.dataclass(frozen=True)
class Hills(Column):
    tested: list = dataclasses.field(default_factory=list)

    def validate(self, changes):
        if changes["learning_rate"] > 5:
            raise DivergedError
        return 1 - sum(abs(math.log10(v / PEAKS[name])) for name, v in changes.items()) / 10

    def test(self, changes):
        self.tested.append(changes)
        return np.arange(100) < (60 if "gradient_penalty" in changes else 50)


def test_settings_climb_on_validation_and_only_the_choice_meets_the_test_set(tmp_path):
    tuner = Tuner(Hills("hills", "", "", None, LADDERS, Options(results=tmp_path)))
    for _ in range(2):
        complete(tuner, [BASELINE, "‖∇f‖²"])
    assert tuner.column.tested == [
        {"learning_rate": 1, "weight_decay": 100, "seed": 0},
        {"learning_rate": 1, "gradient_penalty": 0.1, "seed": 0},
    ]
    assert "+10.00 (+4.02 to +15.98)" in tables.section(tuner, {"‖∇f‖²": None})


class Underfit(Hills):
    def validate(self, changes):
        slowed = 100 if "gradient_penalty" in changes else 1
        return super().validate(changes | {"learning_rate": changes["learning_rate"] / slowed})


@pytest.mark.parametrize(("raises_rate", "rate"), [(False, 1), (True, 100)])
def test_a_method_may_raise_its_own_learning_rate(tmp_path, raises_rate, rate):
    tuner = Tuner(Underfit("hills", "", "", None, LADDERS, Options(results=tmp_path), raises_rate))
    assert tuner.choose(BASELINE, run=True)[0]["learning_rate"] == 1
    assert tuner.choose("‖∇f‖²", run=True)[0] == {"learning_rate": rate, "gradient_penalty": 0.1}


def test_a_homology_task_keeps_families_apart():
    names = {"A": "a.1.1.1", "R": "a.1.1.2", "N": "a.1.2.1", "D": "b.1.1.1", "C": "c.1.1.1"}
    domains = Domains({tuple(name.split(".")): [letter] * 10 for letter, name in names.items()})
    assert [".".join(target) for target in domains.targets()] == ["a.1.1.1", "a.1.1.2"]
    train, test = (
        [set(part.images[part.labels == label, 0].argmax(1)) for label in (0, 1)]
        for part in domains.task(domains.targets()[0], 1)
    )
    assert (train[1], test[1]) == ({1}, {0})
    assert (train[0] ^ test[0]) == {3, 4}


@pytest.mark.parametrize(
    "script",
    [f"regularizers.{name}" for name in ("mnist", "cifar", "proteins", "trade_off", "screening")]
    + [f"kernel_networks.{name}" for name in ("cifar", "digits", "rotations", "stability")],
)
def test_committed_tables_are_those_of_the_stored_results(script, monkeypatch):
    def compare(options, name, text):
        published.append(options.output(name).read_text("utf-8") == f"{text}\n")

    published = []
    monkeypatch.setattr(Options, "publish", compare)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_: None)
    module = importlib.import_module(f"experiments.{script}")
    getattr(module, script.partition(".")[2])(Options(draw=True))
    assert published == [True]
