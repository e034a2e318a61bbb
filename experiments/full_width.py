"""ResNet-18 and GaussNet-18 at the paper's width, trained just far enough for 20% error."""

from experiments.cells import Cell
from experiments.options import main
from experiments.study import Study
from experiments.summary import SCORE_COLUMNS, caption, score_cells
from gaussjax.report.tables import markdown_table

CELLS = [Cell("resnet18"), Cell("gaussnet18")]


def full_width(study: Study) -> None:
    study.complete(CELLS)
    rows = [[cell.label, *score_cells(study, cell)] for cell in CELLS]
    table = markdown_table(["Model", *SCORE_COLUMNS], rows)
    study.publish("full_width.md", f"# Full width, on CIFAR-10\n\n{table}\n\n{caption(study)}")


if __name__ == "__main__":
    main(full_width, Study(preset="full-width"))
