"""What to train: a cell is one run, and a preset says at what scale."""

import dataclasses
import re
from typing import Any, Literal, Self

from gaussjax import models
from gaussjax.train.recipe import Recipe

DATASETS = {"cifar10": "CIFAR-10", "cifar10-zp": "CIFAR-10-ZP"}
PresetName = Literal["cpu", "full-width", "paper"]
_RECIPE_FIELDS = {field.name for field in dataclasses.fields(Recipe)}


@dataclasses.dataclass(frozen=True)
class Preset:
    """The scale of an experiment. Networks that never subsample cost most, so may be narrower."""

    width: int
    width_without_subsampling: int
    recipe: Recipe
    dense_plans: bool = False
    far_shifts: bool = True


# The paper names Adam, no augmentation, up to 100 epochs, and the checkpoint near 80%.
_PAPER = Recipe(100, learning_rate=1e-3, schedule="constant", target_error=0.2, shift_images=2500)
PRESETS: dict[PresetName, Preset] = {
    "cpu": Preset(16, 8, Recipe(epochs=4, shift_images=1000)),
    # The first epochs of a `paper` run, made as cheap as they can be for a CPU.
    "full-width": Preset(
        64,
        64,
        dataclasses.replace(_PAPER, stop_at_target=True, shift_images=250),
        dense_plans=True,
        far_shifts=False,
    ),
    "paper": Preset(64, 64, _PAPER),
}


@dataclasses.dataclass(frozen=True)
class Cell:
    """One run: a model's preset, with some fields of its `Architecture` or `Recipe` changed."""

    model: str
    dataset: str = "cifar10"
    seed: int = 0
    changes: tuple[tuple[str, Any], ...] = ()

    def changed(self, **changes: Any) -> Self:
        return dataclasses.replace(self, changes=tuple(changes.items()))

    @property
    def label(self) -> str:
        """The `model` column of the results, such as `gaussnet50 sigma=0.3`."""
        return " ".join([self.model, *(f"{name}={value}" for name, value in self.changes)])

    @property
    def folder_name(self) -> str:
        return re.sub("[ =]", "_", f"{self.label} {self.dataset} seed{self.seed}")

    @property
    def far_shifts(self) -> bool:
        """Whether to score other distances too, as for `gaussnet18-stable` and its peers."""
        spec = models.PRESETS[self.model]
        is_peer = not spec.bottleneck and spec.subsample != "none"
        return is_peer and self.seed == 0 and self.dataset == "cifar10"

    def architecture(self, preset: Preset) -> models.Architecture:
        changes = {name: value for name, value in self.changes if name not in _RECIPE_FIELDS}
        spec = models.resolve(self.model, **changes)
        width = preset.width_without_subsampling if spec.subsample == "none" else preset.width
        return dataclasses.replace(spec, width=width, dense_plans=preset.dense_plans)

    def recipe(self, preset: Preset) -> Recipe:
        changes = {name: value for name, value in self.changes if name in _RECIPE_FIELDS}
        return dataclasses.replace(preset.recipe, seed=self.seed, **changes).for_model(self.model)
