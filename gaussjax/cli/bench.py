"""`gaussjax bench`."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import tyro

Suite = Literal[
    "inference18",
    "training18",
    "inference50",
    "training50",
    "filters",
    "plans",
    "scaling",
    "overheads",
    "audit",
    "regularizers",
    "kernels",
]
_ALL = get_args(Suite)


@dataclasses.dataclass(frozen=True)
class Bench:
    """Time gaussjax beside its rivals, on JAX's default device."""

    suites: tyro.conf.Positional[tuple[Suite, ...]] = _ALL
    """The suites to run."""
    out: Path = Path("runs/bench")
    """Where each suite's JSON and table go."""
    rounds: int = 5
    """How often each entrant is timed, after warming up."""
    tiny: bool = False
    """Shrink every case, to check that the suites run. The times then mean nothing."""

    def run(self) -> None:
        import jax
        from rich.console import Console

        from gaussjax.bench import (
            audits,
            filters,
            kernels,
            networks,
            overheads,
            plans,
            regularizers,
            results,
            scaling,
        )
        from gaussjax.bench.race import Settings, installed
        from gaussjax.train.run import write_json

        if self.rounds < 1:
            raise ValueError(f"rounds is {self.rounds}; use 1 or more.")
        suites: dict[str, Callable] = {
            "inference18": partial(networks.inference, 18),
            "training18": partial(networks.training, 18),
            "inference50": partial(networks.inference, 50),
            "training50": partial(networks.training, 50),
            "filters": filters.filters,
            "plans": plans.plans,
            "scaling": scaling.scaling,
            "overheads": overheads.overheads,
            "audit": audits.audits,
            "regularizers": regularizers.regularizers,
            "kernels": kernels.kernel_races,
        }
        console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        if absent := [name for name in ("torch", "cv2", "dm_pix") if not installed(name)]:
            console.print(f'Left out: {", ".join(absent)}. pip install ".[bench]" adds them.')
        if not self.tiny:
            jax.config.update("jax_enable_compilation_cache", False)  # it would hide compile times
        self.out.mkdir(parents=True, exist_ok=True)
        settings = Settings(self.rounds, self.tiny)
        about = {"format_version": 1, **dataclasses.asdict(settings), **results.describe_machine()}

        for suite in self.suites:
            races = []
            for result in suites[suite](settings):
                console.print(f"timed {result['case']}")
                races.append(result)
            write_json(self.out / f"{suite}.json", {**about, "races": races})
            table = results.table(races)
            (self.out / f"{suite}.md").write_text(f"{table}\n", encoding="utf-8")
            print(f"\n{table}\n", flush=True)
