"""The talk's protein table, on tasks built from a FASTA file of SCOP domains (--data)."""

import dataclasses
import functools
from typing import Any

import numpy as np

from experiments.options import Options, main
from experiments.regularizers.columns import Column
from experiments.regularizers.homology import Domains
from experiments.regularizers.methods import BASELINE, Ladder
from experiments.regularizers.tables import caption, section
from experiments.regularizers.talk import PROTEINS
from experiments.regularizers.tuning import Tuner, complete
from gaussjax import audit
from gaussjax.train import Recipe

LADDERS = {
    "learning_rate": Ladder(3e-3),
    BASELINE: Ladder(1e-2),
    "SN proj": Ladder(1.0, 2),
    "PGD-ℓ2": Ladder(1.0),
    "grad-ℓ2": Ladder(10.0),
    "‖f‖²_δ": Ladder(0.3),
    "‖∇f‖²": Ladder(0.1),
}
NOTE = (
    "These are not the talk's 102 tasks, so its scores are no target; compare the orderings. "
    "Settings are chosen on tasks from one half of the superfamilies, and scored on the other."
)
read_domains = functools.cache(Domains.read)


@dataclasses.dataclass(frozen=True)
class Homology(Column):
    """The unit is a task, and the score its auROC50."""

    def validate(self, changes: dict[str, Any]) -> float:
        return float(self._scores(changes, half=0, reduced=4).mean())

    def test(self, changes: dict[str, Any]) -> np.ndarray:
        return self._scores(changes, half=1, reduced=10)

    def _scores(self, changes: dict[str, Any], half: int, reduced: int) -> np.ndarray:
        if self.options.data is None:
            raise ValueError("The protein tasks need SCOP domains; pass a FASTA file as --data.")
        domains, scores = read_domains(self.options.data), []
        targets = domains.targets()
        superfamilies = sorted({target[:3] for target in targets})[half::2]
        targets = [target for target in targets if target[:3] in superfamilies]
        if is_reduced := self.options.is_reduced:
            targets = targets[:: max(len(targets) // reduced, 1)][:reduced]
        for target in targets:
            training, test = domains.task(target, 200 if is_reduced else 400)
            logits = audit.logits_of(self.train(changes, training).load_model(), test.images)
            scores.append(audit.auroc50(logits[:, 1] - logits[:, 0], test.required_labels()))
        return np.array(scores)


def proteins(options: Options) -> None:
    epochs, size = (200, 50) if options.is_reduced else (300, 100)
    sections = []
    for index, rate in enumerate((0.0, 0.1)):
        recipe = Recipe(
            epochs, size, schedule="constant", validation_fraction=0.02, substitution=rate
        )
        name = f"Protein homology, {'with' if rate else 'no'} augmentation"
        tuner = Tuner(Homology(name, "vgg-protein", "", recipe, LADDERS, options))
        complete(tuner, PROTEINS)
        sections.append(section(tuner, {method: row[index] for method, row in PROTEINS.items()}))
    options.publish(
        "regularizers_proteins.md", "\n\n".join([*sections, caption(tuner, "tasks"), NOTE])
    )


if __name__ == "__main__":
    main(proteins, Options())
