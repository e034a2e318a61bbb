import json

import numpy as np
import pytest

from gaussjax.bench import race as racing
from gaussjax.cli.bench import Bench


def test_entrants_take_turns_and_the_best_variant_of_each_is_kept(monkeypatch):
    clock, order = [0.0], []
    monkeypatch.setattr(racing.time, "perf_counter", lambda: clock[0])

    def entrant(name, seconds, items):
        def call():
            clock[0] += seconds
            order.append((name, items))

        return racing.Entrant(name, call, items)

    entrants = [entrant("a", 1.0, 2), entrant("a", 1.5, 6), entrant("b", 2.0, 1)]
    results = racing.race("case", entrants, rounds=3)["entrants"]
    assert order == [("a", 2), ("a", 6), ("b", 1)] * 4
    assert {name: (r["seconds"], r["items"]) for name, r in results.items()} == {
        "a": (0.25, 6),
        "b": (2.0, 1),
    }


@pytest.mark.parametrize("wrong", [1.1, np.nan])
def test_a_wrong_result_stops_the_benchmark(wrong):
    with pytest.raises(RuntimeError, match="rival is off"):
        racing.check_agreement("rival", np.array([1, wrong]), np.ones(2))


@pytest.mark.parametrize(
    ("suite", "entrant"),
    [
        ("filters", "SciPy"),
        ("plans", "spectral"),
        ("scaling", "without jit"),
        pytest.param("inference18", "gaussnet18-nosub", marks=pytest.mark.external),
        pytest.param("training18", "gaussnet18", marks=pytest.mark.external),
        pytest.param("regularizers", "PGD-ℓ2", marks=pytest.mark.external),
        pytest.param("kernels", "NumPy", marks=pytest.mark.external),
        pytest.param("audit", "forward pass", marks=pytest.mark.external),
        pytest.param("overheads", "shift_sensitivity", marks=pytest.mark.external),
    ],
)
def test_each_suite_writes_json_and_a_table(tmp_path, suite, entrant):
    Bench(suites=(suite,), out=tmp_path, rounds=1, tiny=True).run()
    record = json.loads((tmp_path / f"{suite}.json").read_text())
    assert record["tiny"]
    assert record["races"][0]["entrants"][entrant]["seconds"] > 0
    assert entrant in (tmp_path / f"{suite}.md").read_text(encoding="utf-8")
