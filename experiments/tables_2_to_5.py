"""Tables 2 to 5: the shift sensitivity of eight models on CIFAR-10 and CIFAR-10-ZP."""

from experiments import paper
from experiments.cells import DATASETS, Cell
from experiments.options import main
from experiments.study import Study
from experiments.summary import SCORE_COLUMNS, caption, score_cells
from gaussjax.report.tables import markdown_table

CELLS = {
    (depth, dataset): [Cell(model, dataset) for model in paper.FAMILIES[depth]]
    for depth, dataset in paper.SENSITIVITY
}


def tables_2_to_5(study: Study) -> None:
    sections, header = [], ["Model", *SCORE_COLUMNS, "Paper: Δ1", "Δ2", "Error"]
    for number, ((depth, dataset), cells) in enumerate(CELLS.items(), start=2):
        study.complete(cells)
        rows = [
            [cell.label, *score_cells(study, cell), *(f"{rate:.2f}%" for rate in rates)]
            for cell, rates in zip(cells, paper.SENSITIVITY[depth, dataset], strict=True)
        ]
        title = f"Table {number}: {depth} layers on {DATASETS[dataset]}"
        sections.append(f"# {title}\n\n{markdown_table(header, rows)}")
    study.publish("tables_2_to_5.md", "\n\n".join([*sections, caption(study)]))


if __name__ == "__main__":
    main(tables_2_to_5, Study())
