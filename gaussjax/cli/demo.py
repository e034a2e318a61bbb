"""`gaussjax demo`."""

import dataclasses
from pathlib import Path

from gaussjax.cli.compare import Compare
from gaussjax.train.recipe import Recipe


@dataclasses.dataclass(frozen=True)
class Demo:
    """Compare three small models on synthetic images: a few minutes, and no download."""

    out: Path = Path("runs/demo")
    """Where the table, the figure and the runs go."""

    def run(self) -> None:
        recipe = Recipe(epochs=4, batch_size=32, learning_rate=1e-2, shift_images=320)
        Compare(data="synthetic", width=8, recipe=recipe, out=self.out).run()
