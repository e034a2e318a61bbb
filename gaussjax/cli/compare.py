"""`gaussjax compare`."""

import dataclasses
from pathlib import Path

from gaussjax.cli.process import is_first_host
from gaussjax.cli.train import Training
from gaussjax.train.recipe import Recipe


@dataclasses.dataclass(frozen=True, kw_only=True)
class Compare(Training):
    """Train several models alike, then tabulate and plot their shift sensitivity."""

    models: tuple[str, ...] = ("resnet18", "resnet18-aa", "gaussnet18")
    """The presets to train."""
    out: Path = Path("runs/compare")
    """Where the table, the figure and each model's run folder go."""
    test_images: int | None = None
    """Score only this many images of the test set."""
    recipe: Recipe = dataclasses.field(default_factory=lambda: Recipe(shift_images=1000))
    """How to train."""

    def run(self) -> None:
        from gaussjax import data, shift_sensitivity
        from gaussjax.report.figures import sensitivity_by_epoch
        from gaussjax.report.tables import sensitivity_table
        from gaussjax.train.run import write_json

        if not self.models:
            raise ValueError("No models were named; give --models at least one.")
        for model in self.models:
            self.architecture(model)  # a mistyped name should not wait for the others to train
        training_set, test_set = self.training_set(), self.load("test", self.test_images)
        if training_set.images.ndim != 4 or not self.recipe.shift_images:
            raise ValueError("compare measures shifts; give it images, and shift_images above 0.")
        if not data.sources.has_splits(self.data, test_set):
            raise ValueError(f"{self.data} has no test images; give it a train and a test part.")
        test_set.required_labels()
        test_set.fingerprint()  # reads every file, so that a bad one shows before training
        folder = self.out.expanduser()

        scores, histories = {}, {}
        for model in dict.fromkeys(self.models):
            run = self.fit(model, training_set, folder / model)
            result = shift_sensitivity(run.load_model(), test_set.images, test_set.labels)
            scores[model], histories[model] = result.summary(), run.history

        if not is_first_host():
            return
        table = sensitivity_table(scores, f"{test_set.name} test set")
        (folder / "table.md").write_text(table, encoding="utf-8")
        sensitivity_by_epoch(histories, test_set.name).savefig(folder / "sensitivity.png")
        results = {
            "format_version": 1,
            "data": test_set.name,
            "training_images": len(training_set),
            "width": self.width,
            "recipe": dataclasses.asdict(self.recipe),
            "models": {name: {"test": scores[name], "epochs": histories[name]} for name in scores},
        }
        write_json(folder / "results.json", results)
        print(f"\n{table}\nThe table, the figure and the runs are in {self.out}")
