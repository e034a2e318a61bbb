"""`gaussnet18-stable` beside its peers, a control and its ablations; and `gaussnet18-exact`."""

import dataclasses

import numpy as np

from experiments.cells import DATASETS, Cell
from experiments.options import NOT_RUN, main
from experiments.store import FAR_SHIFTS
from experiments.study import FAR_SHIFT_IMAGES, Study
from experiments.summary import SCORE_COLUMNS, caption, mean, percent, score_cells
from gaussjax.report.tables import markdown_table
from gaussjax.train import Recipe

STABLE, GAUSSNET, BLURRED = Cell("gaussnet18-stable"), Cell("gaussnet18"), Cell("resnet18-aa")
PEERS = [
    BLURRED,
    Cell("resnet18-blurpool"),
    Cell("resnet18-aps"),
    Cell("resnet18").changed(shift_augmentation=4),
]
CONTROL = BLURRED.changed(shift_penalty=Recipe().for_model(STABLE.model).shift_penalty)
# Each undoes one change, back to what gaussnet18 has.
ABLATIONS = [
    STABLE.changed(shift_penalty=0.0),
    STABLE.changed(subsample="average"),
    STABLE.changed(subsample_at="entry"),
    STABLE.changed(activation="relu"),
    STABLE.changed(sigma=0.763),
    STABLE.changed(mode="wrap"),
    STABLE.changed(readout="window"),
]
ON_CIFAR = [STABLE, GAUSSNET, Cell("resnet18"), *PEERS, CONTROL]
STABLE_ZP, GAUSSNET_ZP = (Cell(cell.model, "cifar10-zp") for cell in (STABLE, GAUSSNET))
ON_ZP = [STABLE_ZP, GAUSSNET_ZP, Cell("gaussnet18-exact", "cifar10-zp")]
REPEATS = [
    dataclasses.replace(cell, seed=seed)
    for seed in (1, 2)
    for cell in (STABLE, GAUSSNET, BLURRED, STABLE_ZP, GAUSSNET_ZP)
]


def stable(study: Study) -> None:
    study.complete([*ON_CIFAR, *ON_ZP, *REPEATS, *ABLATIONS])
    sections = {
        "Shares": _shares(study),
        DATASETS["cifar10"]: _scores(study, ON_CIFAR),
        DATASETS["cifar10-zp"]: _scores(study, ON_ZP),
        "Ablations, on CIFAR-10": _scores(study, [STABLE, *ABLATIONS]),
        f"Δ1 at other distances, on {FAR_SHIFT_IMAGES:,} CIFAR-10 test images, one seed": _far(
            study
        ),
    }
    text = [f"# {title}\n\n{table}" for title, table in sections.items()]
    study.publish("stable.md", "\n\n".join([*text, caption(study)]))


def _scores(study: Study, cells: list[Cell]) -> str:
    rows = [[cell.label, *score_cells(study, cell)] for cell in cells]
    return markdown_table(["Model", *SCORE_COLUMNS], rows)


def _far(study: Study) -> str:
    rows = [[cell.label, *(percent(study, cell, c) for c in FAR_SHIFTS)] for cell in ON_CIFAR]
    return markdown_table(["Model", *(f"{size:g} px" for size in FAR_SHIFTS.values())], rows)


def _shares(study: Study) -> str:
    best = min(PEERS, key=lambda cell: np.nan_to_num(mean(study, cell, "delta1"), nan=1))
    rows = []
    for ours, theirs in [(STABLE, GAUSSNET), (STABLE_ZP, GAUSSNET_ZP), (STABLE, best)]:
        share = mean(study, ours, "delta1") / mean(study, theirs, "delta1")
        extra = 100 * (mean(study, ours, "error") - mean(study, theirs, "error"))
        figures = [NOT_RUN] * 2 if np.isnan(extra) else [f"{share:.2f}", f"{extra:+.2f}"]
        rows.append([theirs.label, DATASETS[theirs.dataset], *figures])
    return markdown_table(["Against", "Data", "Δ1 as a share", "Extra error, points"], rows)


if __name__ == "__main__":
    main(stable, Study())
