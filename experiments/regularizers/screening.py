"""How much of the exact ‖f‖²_δ the screened search keeps, on trained MNIST networks."""

import jax
import numpy as np

from experiments.options import Options, main
from experiments.regularizers.columns import load
from experiments.regularizers.methods import BASELINE
from experiments.regularizers.mnist import tuner
from gaussjax import penalties
from gaussjax.models import Network
from gaussjax.report.tables import markdown_table

RADII, BATCHES = (0.1, 1.0), 8


def screening(options: Options) -> None:
    if found := options.stored("screening", lambda: _run(options)):
        rows = [[*row[:2], *(f"{share:.1%}" for share in row[2:])] for row in found["rows"]]
        table = markdown_table(["Trained with", "ε", "Kept, mean", "Worst batch"], rows)
        note = f"8 candidates of 128, on {BATCHES} batches; preset `{options.preset}`, 300 digits."
        options.publish("screening.md", f"# Screening ‖f‖²_δ\n\n{table}\n\n{note}")


def _run(options: Options) -> dict:
    lead, rows = tuner(options, "vgg-mnist", 300), []
    images = load(options.source("mnist"), "train").images[: 128 * BATCHES]

    @jax.jit
    def share(model: Network, batch: jax.Array, epsilon: float) -> jax.Array:
        screened = penalties.adversarial(model, batch, epsilon=epsilon, candidates=8)
        return screened / penalties.adversarial(model, batch, epsilon=epsilon)

    for method in (BASELINE, "‖f‖²_δ"):
        model = lead.column.train(lead.choose(method, run=True)[0]).load_model()
        for epsilon in RADII:
            shares = [float(share(model, batch, epsilon)) for batch in np.split(images, BATCHES)]
            rows.append([method, epsilon, np.mean(shares), min(shares)])
    return {"rows": rows}


if __name__ == "__main__":
    main(screening, Options())
