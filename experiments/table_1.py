"""Table 1: parameters and memory. Nothing is run, so the paper preset suits any machine."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from experiments import paper
from experiments.cells import PRESETS, Cell
from experiments.options import main
from experiments.study import Study
from gaussjax import models, nn
from gaussjax.models.resnet import Block, ConvNorm
from gaussjax.report.tables import markdown_table

_MB = 2**20 / 4  # float32 values
_IMAGE = (1, 32, 32, 3)


class _Counted(nnx.Module):
    """Adds the size of a layer's output to a list, some number of times."""

    def __init__(self, layer: Any, times: int, record: Callable[[int], None]) -> None:
        self.layer, self.times, self.record = layer, times, record

    def __call__(self, x: jax.Array) -> jax.Array:
        y = self.layer(x)
        self.record(self.times * y.size)
        return y


def count_values(spec: models.Architecture) -> tuple[int, int]:
    """Returns the number of parameters, and of values that the layers output for one image."""
    sizes: list[int] = []

    def counted(path: tuple, node: Any) -> Any:
        if isinstance(node, ConvNorm):
            twice = spec.gauss != "none" and path[-1] != "projection"
            return _Counted(node, 2 + twice, sizes.append)  # its batch norm has an output too
        return _Counted(node, 1, sizes.append) if isinstance(node, Block | nn.Subsample) else node

    def trace() -> nnx.State:
        model = nnx.recursive_map(counted, models.ResNet(spec, rngs=nnx.Rngs(0)))
        model(jnp.zeros(_IMAGE))
        return nnx.state(model, nnx.Param)

    parameters = sum(p.size for p in jax.tree.leaves(jax.eval_shape(trace)))
    return parameters, sum(sizes)


def table_1(study: Study) -> None:
    rows = []
    for name, (count, passes, total) in paper.SIZES.items():
        spec = Cell(name).architecture(PRESETS[study.preset])
        parameters, outputs = count_values(spec)
        everything = math.prod(_IMAGE) + 2 * outputs + parameters
        ours = [f"{parameters:,}", f"{2 * outputs / _MB:.2f}", f"{everything / _MB:.2f}"]
        rows.append([name, spec.width, *ours, f"{count:,}", f"{passes:.2f}", f"{total:.2f}"])
    columns = ["Parameters", "Pass MB", "Total MB"]
    table = markdown_table(["Model", "Width", *columns, *(f"Paper: {c}" for c in columns)], rows)
    study.publish(
        "table_1.md",
        f"# Table 1: parameters and memory\n\n{table}\n\n"
        "A pass is twice the layers' outputs for one image. The total adds weights and image. "
        "As in the paper's figures, a GaussNet's convolutions count twice, except on shortcuts.",
    )


if __name__ == "__main__":
    main(table_1, Study())
