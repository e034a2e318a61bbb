"""One column of a table: a model, its data, and how a setting is scored on them."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.options import Options
from experiments.regularizers.methods import Ladder
from gaussjax import audit, data, models
from gaussjax.train import Recipe, Run, fit

load = functools.lru_cache(2)(data.load)


@dataclasses.dataclass(frozen=True)
class Column:
    """A classification task. Validation images choose the settings, and test images score them."""

    name: str
    model: str
    dataset: str
    recipe: Recipe
    ladders: Mapping[str, Ladder]
    options: Options
    raises_rate: bool = False  # whether each method may take a higher learning rate of its own

    def train(self, changes: dict[str, Any], dataset: data.Dataset | None = None) -> Run:
        recipe = dataclasses.replace(self.recipe, validate_every=self.recipe.epochs, **changes)
        is_reduced = self.options.is_reduced
        recipe = dataclasses.replace(recipe, candidates=8 if is_reduced else None, shift_images=0)
        spec = models.resolve(self.model, width=16 if is_reduced else 64)
        dataset = dataset or load(self.options.source(self.dataset), "train")
        name = hashlib.sha256(f"{spec}{recipe}{dataset.name}".encode()).hexdigest()[:16]
        folder = self.options.runs / self.options.preset / self.model / name
        return fit(spec, dataset, recipe, folder, name=f"{self.name} {changes}")

    def validate(self, changes: dict[str, Any]) -> float:
        return 1 - self.train(changes).history[-1]["validation_error"]

    def test(self, changes: dict[str, Any]) -> np.ndarray:
        """Returns a score in [0, 1] for each unit that methods can be paired on."""
        test = load(self.options.source(self.dataset), "test")
        logits = audit.logits_of(self.train(changes).load_model(), test.images)
        return logits.argmax(1) == test.labels


def few_examples(
    count: int, held_out: float, options: Options, *, largest_batch: int = 128, **changes: Any
) -> Recipe:
    """Returns the talk's SGD, or about 450 steps of it. The batch size keeps its count of steps."""
    steps = -(-count // largest_batch)
    recipe = Recipe(501, count // steps, schedule="halving", optimizer="sgd", examples=count)
    if options.is_reduced:
        recipe = dataclasses.replace(recipe, epochs=450 // steps, schedule="one-cycle")
    return dataclasses.replace(recipe, validation_fraction=held_out, **changes)
