"""A column's results, beside the talk's figures."""

import contextlib
from collections.abc import Iterable, Mapping

import numpy as np
from scipy import stats

from experiments.options import NOT_RUN
from experiments.regularizers.methods import BASELINE
from experiments.regularizers.tuning import NotRunError, Tuner
from gaussjax.report.tables import markdown_table

CAPTION = (
    "Scores are percentages, and ± is the standard deviation over seeds. A gain is over weight "
    "decay on the seeds that both have, with a paired 95% interval over the test {units}. Settings "
    "were chosen on validation data, with seed 0."
)


def section(tuner: Tuner, talk: Mapping[str, float | None]) -> str:
    """Returns a column's table, with a row for each method in `talk`."""
    baseline, rows = _scores(tuner, BASELINE), []
    for method, theirs in talk.items():
        cells, scores = [NOT_RUN, "", "", "", ""], _scores(tuner, method)
        if scores:
            settings, validation = tuner.choose(method, run=False)
            means = [100 * units.mean() for units in scores.values()]
            spread = f" ± {np.std(means, ddof=1):.2f}" if len(means) > 1 else ""
            gain = "" if method == BASELINE else _gain(scores, baseline)
            chosen = ", ".join(f"{name} {value}" for name, value in settings.items())
            cells = [
                f"{np.mean(means):.2f}{spread}",
                str(len(means)),
                gain,
                f"{100 * validation:.2f}",
                chosen,
            ]
        rows.append([method, "" if theirs is None else f"{theirs:.2f}", *cells])
    header = ["Method", "Talk", "Ours", "Seeds", "Gain", "Validation", "Settings"]
    return f"# {tuner.column.name}\n\n{markdown_table(header, rows)}"


def contrasts(tuner: Tuner, pairs: Iterable[tuple[str, str]]) -> str:
    """Returns a table of one method's gain over another, for each pair."""
    rows = [[a, b, _gain(_scores(tuner, a), _scores(tuner, b)) or NOT_RUN] for a, b in pairs]
    return markdown_table(["Method", "Against", "Gain"], rows)


def caption(tuner: Tuner, units: str) -> str:
    """Says how the runs were trained and compared."""
    preset = tuner.column.options.preset
    reduced = ", a reduced run: a quarter of the width, a few hundred steps, and ‖f‖²_δ screened"
    return f"Preset `{preset}`{reduced * (preset == 'cpu')}. {CAPTION.format(units=units)}"


def _scores(tuner: Tuner, method: str) -> dict[int, np.ndarray]:
    found = {}
    for seed in range(3):
        with contextlib.suppress(NotRunError):
            found[seed] = tuner.score(method, seed, run=False)
    return found


def _gain(ours: dict[int, np.ndarray], theirs: dict[int, np.ndarray]) -> str:
    if not (seeds := ours.keys() & theirs.keys()):
        return ""
    gains = 100 * np.mean([ours[seed] - theirs[seed] for seed in seeds], axis=0)
    reach = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    return f"{gains.mean():+.2f} ({gains.mean() - reach:+.2f} to {gains.mean() + reach:+.2f})"
