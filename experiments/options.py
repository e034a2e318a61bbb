"""The options that every script has, and running a script from the command line."""

import dataclasses
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import tyro

from gaussjax.bench.results import describe_machine
from gaussjax.cli.process import prepare_process
from gaussjax.data.sources import absolute
from gaussjax.train.run import write_json

NOT_RUN = "not run"


@dataclasses.dataclass(frozen=True)
class Options:
    """Where a script reads and writes, and at what scale it runs."""

    preset: Literal["cpu", "paper"] = "cpu"
    """The scale: cpu is reduced, and paper needs an accelerator."""
    data: Path | None = None
    """A local copy of the script's data; by default CIFAR-10 and MNIST are downloaded."""
    results: Path = Path(__file__).parent / "results"
    """Where results, tables and figures go. An empty folder runs everything afresh."""
    runs: Path = Path("runs/experiments")
    """Where the checkpoints go."""
    only: tuple[str, ...] = ()
    """Run only these models, methods or parts, to share the work between processes."""
    draw: bool = False
    """Run nothing, and draw what is stored."""

    @property
    def is_reduced(self) -> bool:
        return self.preset != "paper"

    def wants(self, name: str) -> bool:
        return not self.draw and (not self.only or name in self.only)

    def source(self, name: str) -> str:
        return absolute(name if self.data is None else f"{name}:{self.data}")

    def output(self, name: str) -> Path:
        """Returns the path for one of this preset's tables or figures."""
        (self.results / self.preset).mkdir(parents=True, exist_ok=True)
        return self.results / self.preset / name

    def stored(self, name: str, compute: Callable[[], dict]) -> dict | None:
        """Returns a part's JSON record, computing it first if it is wanted and not stored."""
        path = self.output(f"{name}.json")
        if not path.exists() and self.wants(name):
            write_json(path, compute() | {"hardware": hardware()})
        return json.loads(path.read_bytes()) if path.exists() else None

    def publish(self, name: str, text: str) -> None:
        self.output(name).write_text(f"{text}\n", encoding="utf-8")
        print(text)


def hardware() -> str:
    machine = describe_machine()
    processor = machine["cpu"] if machine["device"] == "cpu" else machine["device"]
    return f"{processor} with JAX {machine['versions']['jax']}"


def main(script: Callable[[Any], None], defaults: Options) -> None:
    """Runs a script with options from the command line."""
    options = tyro.cli(
        type(defaults),
        default=defaults,
        description=sys.modules[script.__module__].__doc__,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    prepare_process()
    try:
        script(options)
    except (ValueError, OSError) as error:
        sys.exit(str(error))
