"""Tables 6 and 7: inference times. Run it on an idle machine; delete its JSON to time again."""

import json
from typing import Any

from flax import nnx

from experiments import paper
from experiments.cells import PRESETS
from experiments.options import main
from experiments.study import Study
from gaussjax import models
from gaussjax.bench.networks import batch_sizes, forward_entrant, random_batch
from gaussjax.bench.race import Settings, race
from gaussjax.bench.results import describe_machine
from gaussjax.report.tables import markdown_table
from gaussjax.train.run import write_json

_TEST_IMAGES = 10_000


def time_family(depth: int, width: int) -> dict[str, Any]:
    """Times untrained models, which run as fast as trained ones, at their best batch size."""
    entrants, sizes = [], batch_sizes(Settings(), cpu=(32, 128))
    for name in paper.FAMILIES[depth]:
        model = models.create(name, width=width, zero_residuals=False, rngs=nnx.Rngs(0))
        model = models.fold_batch_norm(model)
        entrants += [forward_entrant(name, model, random_batch(size)[0]) for size in sizes]
    return race(f"inference, {depth} layers, per image", entrants, rounds=5)


def tables_6_and_7(study: Study) -> None:
    path, width = study.output("tables_6_and_7.json"), PRESETS[study.preset].width
    if not path.exists() and not study.draw:
        races = [time_family(depth, width) for depth in paper.FAMILIES]
        write_json(path, {**describe_machine(), "races": races})
    record, sections = json.loads(path.read_bytes()), []
    header = ["Model", "Seconds", "Ratio", "Paper: seconds", "Ratio"]
    for number, depth, result in zip((6, 7), paper.FAMILIES, record["races"], strict=True):
        names, theirs = paper.FAMILIES[depth], paper.SECONDS[depth]
        ours = [_TEST_IMAGES * result["entrants"][name]["seconds"] for name in names]
        rows = [
            [name, f"{a:.1f}", f"{a / ours[0]:.2f}", f"{b:.2f}", f"{b / theirs[0]:.2f}"]
            for name, a, b in zip(names, ours, theirs, strict=True)
        ]
        sections.append(f"# Table {number}: {depth} layers\n\n{markdown_table(header, rows)}")
    machine = f"{record['cores']} cores of {record['cpu']}"
    sections.append(
        f"The time for {_TEST_IMAGES:,} images, scaled from the median batch, at width {width} on "
        f"{machine if record['device'] == 'cpu' else record['device']} with JAX "
        f"{record['versions']['jax']}. The paper's are at width 64 on a laptop GPU."
    )
    study.publish("tables_6_and_7.md", "\n\n".join(sections))


if __name__ == "__main__":
    main(tables_6_and_7, Study())
