"""The README's table and figure, from the stored results."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from experiments.cells import DATASETS, Cell
from experiments.options import main
from experiments.study import Study
from experiments.summary import mean, percent
from gaussjax.report.figures import COLOURS
from gaussjax.report.tables import markdown_table

MODELS = ("resnet18", "resnet18-aa", "gaussnet18", "gaussnet18-stable")


def table(study: Study) -> str:
    rows = [
        [
            name,
            *(percent(study, Cell(name), rate) for rate in ("delta1", "delta2", "error")),
            *(percent(study, Cell(name, "cifar10-zp"), rate) for rate in ("delta1", "error")),
        ]
        for name in MODELS
    ]
    return markdown_table(["Model", "Δ1", "Δ2", "Error", "ZP: Δ1", "ZP: error"], rows)


def headline(study: Study) -> None:
    study.complete(Cell(name, dataset) for dataset in DATASETS for name in MODELS)
    print(table(study))
    figure = Figure(figsize=(9, 2.4), dpi=130, layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (dataset, title) in zip(panels, DATASETS.items(), strict=True):
        flips, errors = (
            [mean(study, Cell(name, dataset), rate) for name in MODELS]
            for rate in ("delta1", "error")
        )
        bars = axes.barh(MODELS, flips, color=COLOURS[: len(MODELS)])
        labels = [
            f"{flip:.1%} (error {error:.1%})" for flip, error in zip(flips, errors, strict=True)
        ]
        axes.bar_label(bars, labels, padding=3, fontsize=9)
        axes.set(title=title, xlabel="Δ1: a one-pixel shift changes the class", xmargin=0.7)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(study.output("headline.png"))


if __name__ == "__main__":
    main(headline, Study())
