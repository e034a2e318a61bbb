"""A user's script, which knows nothing of devices: `python job.py FOLDER BATCH_SIZE`."""

import json
import sys

import numpy as np

import gaussjax
from gaussjax.cli.process import prepare_process
from gaussjax.train import Recipe, fit

if __name__ == "__main__":
    prepare_process()
    rng = np.random.default_rng(0)
    data = gaussjax.data.from_arrays(rng.random((45, 6, 6, 2)), np.arange(45) % 3)
    spec = gaussjax.models.resolve("gaussnet18", width=2, blocks=(1,), activation="gelu")
    penalties = {"gradient_penalty": 0.1, "shift_penalty": 1.0, "flip": True}
    recipe = Recipe(
        2, int(sys.argv[2]), 0.05, optimizer="sgd", validation_fraction=0.25, **penalties
    )
    run = fit(spec, data, recipe, sys.argv[1], quiet=True)
    model, images = run.load_model(), data.images[:11]
    report = gaussjax.audit.measure(model, images, tests=["rotate"], batch_size=7)
    shifts = gaussjax.shift_sensitivity(lambda x: model(x), images, batch_size=5)
    figures = [row[name] for row in run.history for name in ("train_loss", "train_penalty")]
    figures += [*report.outcomes["rotate"].logit_drift.ravel().tolist(), shifts.delta1]
    print(json.dumps([*figures, *model.stem.norm.var[...].tolist()]))
