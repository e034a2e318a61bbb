"""Figure 7: the sensitivity of GaussNet-50 as sigma varies."""

from experiments.cells import Cell
from experiments.options import main
from experiments.study import Study
from experiments.summary import SCORE_COLUMNS, caption, score_cells
from gaussjax.report.figures import sensitivity_by_epoch
from gaussjax.report.tables import markdown_table

_DEFAULT = Cell("gaussnet50")  # its 0.763 is the figure's 0.76
CELLS = [
    _DEFAULT.changed(sigma=0.3),
    _DEFAULT,
    _DEFAULT.changed(sigma=1.3),
    _DEFAULT.changed(sigma=2.3),
]


def figure_7(study: Study) -> None:
    study.complete(CELLS)
    if histories := study.histories(CELLS):
        figure = sensitivity_by_epoch(histories, f"Figure 7, CIFAR-10, {study.preset} preset")
        figure.savefig(study.output("figure_7.png"))
    rows = [[cell.label, *score_cells(study, cell)] for cell in CELLS]
    table = markdown_table(["Model", *SCORE_COLUMNS], rows)
    study.publish("figure_7.md", f"# Figure 7: sigma, on CIFAR-10\n\n{table}\n\n{caption(study)}")


if __name__ == "__main__":
    main(figure_7, Study())
