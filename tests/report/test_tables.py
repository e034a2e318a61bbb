from gaussjax.report.figures import sensitivity_by_epoch
from gaussjax.report.tables import markdown_table


def test_cells_are_aligned_and_stay_text():
    assert markdown_table(["a", "b"], [["x|y", "<b>\n[z](u)"]]).splitlines() == [
        "| a    | b            |",
        "| ---- | ------------ |",
        r"| x\|y | \<b> \[z](u) |",
    ]


def test_figure_plots_each_measure_by_epoch():
    def row(epoch):
        rate = {"value": epoch / 10, "low": 0.0, "high": 0.5}
        rates = {"validation_delta1": rate, "validation_delta2": rate | {"value": 0.4}}
        return {"epoch": epoch, "validation_error": 0.3, **rates}

    figure = sensitivity_by_epoch({"net": [row(1), row(2)]}, r"$\broken$")
    figure.draw_without_rendering()
    curves = [axes.get_lines()[0].get_ydata().tolist() for axes in figure.axes]
    assert curves == [[0.1, 0.2], [0.4, 0.4], [0.3, 0.3]]
