"""Figures 1 to 6: sensitivity and error by epoch, for the runs of Tables 2 to 5."""

from experiments.cells import DATASETS
from experiments.options import main
from experiments.study import Study
from experiments.tables_2_to_5 import CELLS
from gaussjax.report.figures import sensitivity_by_epoch


def figures_1_to_6(study: Study) -> None:
    for number, ((depth, dataset), cells) in enumerate(CELLS.items(), start=1):
        study.complete(cells)
        if histories := study.histories(cells):
            # The third panel is this data set's half of Figure 5 or 6.
            title = f"Figures {number} and {5 if depth == 18 else 6}, {DATASETS[dataset]}"
            figure = sensitivity_by_epoch(histories, f"{title}, {study.preset} preset")
            figure.savefig(study.output(f"figure_{number}.png"))


if __name__ == "__main__":
    main(figures_1_to_6, Study())
