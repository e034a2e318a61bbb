"""Choosing each method's settings on validation data, and then scoring that one choice."""

import base64
import contextlib
import dataclasses
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from experiments.options import hardware
from experiments.regularizers.columns import Column
from experiments.regularizers.methods import (
    BASELINE,
    NONE,
    SETTINGS,
    Ladder,
    fixed_settings,
    ingredients,
)
from experiments.store import Row, Table
from gaussjax.train.loop import DivergedError

_KEY: dict[str, type] = {"column": str, "preset": str, "settings": str}
_TRIALS = _KEY | {"validation": float, "hardware": str}
_SCORES = _KEY | {"seed": int, "test": float, "units": str}
_EXTRA_RUNGS = 3
Settings = dict[str, Any]


class NotRunError(LookupError):
    """A result is not stored, and was not asked for."""


@dataclasses.dataclass(frozen=True)
class Tuner:
    """Tunes a column. Its methods start from the learning rate that is best with no regularizer.

    In a combination the first ingredient is tuned, and the others keep the strength that was
    best for them alone: in this column, or in `lead` if there is one. A search starts from the
    strength that was best in `lead`, or alone.
    """

    column: Column
    lead: Tuner | None = None

    def choose(self, method: str, *, run: bool) -> tuple[Settings, float]:
        """Returns the best settings and their validation score."""
        if method == NONE:
            return self._climb("learning_rate", self.column.ladders["learning_rate"], {}, run)
        first, *others = ingredients(method)
        settings = self.choose(NONE, run=run)[0] | fixed_settings(method)
        for other in others:
            alone = (self.lead or self).choose(other, run=run)[0]
            settings[SETTINGS[other]] = alone[SETTINGS[other]]
        ladder = self.column.ladders[first]
        if self.lead or method != first:
            known = self.lead.choose(method, run=run) if self.lead else self.choose(first, run=run)
            ladder = ladder.around(known[0][SETTINGS[first]])
        if self.column.raises_rate:
            probe = settings | {SETTINGS[first]: ladder.at(0)}
            settings["learning_rate"] = self._raised_rate(probe, run)
        return self._climb(SETTINGS[first], ladder, settings, run)

    def score(self, method: str, seed: int, *, run: bool) -> np.ndarray:
        """Returns the chosen settings' test score on each unit."""
        settings = self.choose(method, run=run)[0]

        def compute() -> Row:
            units = np.asarray(self.column.test(settings | {"seed": seed}), np.float32)
            return {"test": float(units.mean()), "units": _packed(units)}

        return _unpacked(
            self._stored("scores", _SCORES, settings, compute, run, seed=seed)["units"]
        )

    def _raised_rate(self, settings: Settings, run: bool) -> float:
        """Goes up the learning rates for as long as that helps."""
        ladder = self.column.ladders["learning_rate"].around(settings["learning_rate"])

        def score(rung: int) -> float:
            return self._validate(settings | {"learning_rate": ladder.at(rung)}, run)

        peaks = (rung for rung in range(_EXTRA_RUNGS) if score(rung) >= score(rung + 1))
        return ladder.at(next(peaks, _EXTRA_RUNGS))

    def _climb(
        self, name: str, ladder: Ladder, rest: Settings, run: bool
    ) -> tuple[Settings, float]:
        """Tries three rungs, or seven, and goes on a little while the best is at an end."""
        reach = 1 if self.column.options.is_reduced else 3
        found: dict[int, float] = {}
        rungs = list(range(-reach, reach + 1))
        for _ in range(_EXTRA_RUNGS + 1):
            found |= {rung: self._validate(rest | {name: ladder.at(rung)}, run) for rung in rungs}
            best = max(found, key=lambda rung: (found[rung], -abs(rung)))
            rungs = [rung for rung in (best - 1, best + 1) if rung not in found]
        return rest | {name: ladder.at(best)}, found[best]

    def _validate(self, settings: Settings, run: bool) -> float:
        def compute() -> Row:
            try:
                return {"validation": self.column.validate(settings), "hardware": hardware()}
            except DivergedError:
                return {"validation": 0.0, "hardware": hardware()}

        return self._stored("trials", _TRIALS, settings, compute, run)["validation"]

    def _stored(
        self, name: str, columns: dict, settings: Settings, compute: Callable, run: bool, **key: Any
    ) -> Row:
        options = self.column.options
        table = Table(options.results / f"regularizer_{name}.csv", columns)
        text = json.dumps(settings, sort_keys=True, separators=(" ", "=")).strip("{}")
        key = {
            "column": self.column.name,
            "preset": options.preset,
            "settings": text.replace('"', ""),
        } | key
        if not table.rows(**key):
            if not run:
                raise NotRunError(key)
            table.replace(key, [compute()])
        return table.rows(**key)[0]


def ranked(tuner: Tuner, methods: Iterable[str]) -> list[str]:
    """Orders the regularizers that were tuned by their validation scores, best first."""
    found = {}
    for method in methods:
        with contextlib.suppress(NotRunError):
            found[method] = tuner.choose(method, run=False)[1]
    rivals = [method for method in found if not method.startswith((NONE, BASELINE))]
    return sorted(rivals, key=lambda method: -found[method])


def complete(tuner: Tuner, methods: Iterable[str], seeds: Sequence[int] = (0,)) -> None:
    """Tunes and scores each method that the options ask for."""
    for method in methods:
        for seed in seeds if tuner.column.options.wants(method) else ():
            tuner.score(method, seed, run=True)


def _packed(units: np.ndarray) -> str:
    """Keeps each unit's score, to 1 in 250, so that any two methods can be paired later."""
    return base64.b64encode(
        zlib.compress(np.rint(250 * units).astype(np.uint8).tobytes(), 9)
    ).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8) / 250
