"""Timing several ways to do one job, side by side."""

import dataclasses
import importlib.util
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

_SHORTEST_SAMPLE = 0.02  # seconds; quicker calls are repeated to fill it
_SLOW_CALL = 3.0  # seconds; a slower call is timed only twice


@dataclasses.dataclass(frozen=True)
class Settings:
    """How much to measure. `tiny` shrinks every case, which only shows that the suites run."""

    rounds: int = 5
    tiny: bool = False


@dataclasses.dataclass(frozen=True)
class Entrant:
    """One way to do the job. Of those that share a name, only the fastest is reported.

    Attributes:
        name: Who is being timed.
        call: Does the job once.
        items: The size of the job; times are per item.
        details: Recorded with the result, such as the compile time.
    """

    name: str
    call: Callable[[], Any]
    items: float = 1
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def installed(module: str) -> bool:
    """Tells whether an optional rival can take part."""
    return importlib.util.find_spec(module) is not None


def compile_program(function: Callable, *args: Any) -> tuple[Callable, dict[str, Any]]:
    """Compiles a function, and returns it with its compile time and peak memory."""
    started = time.perf_counter()
    jitted: Any = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)
    program = jitted.lower(*args).compile()
    details: dict[str, Any] = {"compile_seconds": time.perf_counter() - started}
    if (memory := program.memory_analysis()) is not None:
        buffers = memory.argument_size_in_bytes + memory.output_size_in_bytes
        details["peak_bytes"] = memory.temp_size_in_bytes + buffers - memory.alias_size_in_bytes
    return program, details


def jitted_entrant(name: str, function: Callable, *args: Any, items: float = 1) -> Entrant:
    """Enters a JAX function, with its arguments already on the device."""
    args = jax.device_put(args)
    program, details = compile_program(function, *args)
    return Entrant(name, lambda: program(*args), items, details)


def check_agreement(name: str, actual: Any, expected: Any, scale: float | None = None) -> None:
    """Stops the benchmark if a result is wrong. The bound leaves room for TF32 products."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    bound = 1e-4 if jax.default_backend() == "cpu" else 3e-2
    error = np.abs(actual - expected).max() / (scale or np.abs(expected).max())
    if actual.shape != expected.shape or not error <= bound:
        raise RuntimeError(f"{name} is off by {error:.1e} of its scale, so its time means nothing.")


def race(case: str, entrants: Sequence[Entrant], rounds: int) -> dict[str, Any]:
    """Warms the entrants up, then times them in turn, so that drift affects all alike."""
    warm_up = [_seconds(entrant.call, 1) for entrant in entrants]
    warm_up = [
        first if first > 10 * _SHORTEST_SAMPLE else _seconds(entrant.call, 1)
        for entrant, first in zip(entrants, warm_up, strict=True)
    ]
    samples: list[list[float]] = [[] for _ in entrants]
    for done in range(rounds):
        for entrant, once, times in zip(entrants, warm_up, samples, strict=True):
            if done < 2 or once < _SLOW_CALL:
                if once < 10 * _SHORTEST_SAMPLE:
                    _seconds(entrant.call, 1)  # the entrant before has emptied the caches
                repeats = 1 + int(_SHORTEST_SAMPLE / once)
                times.append(_seconds(entrant.call, repeats) / entrant.items)

    results: dict[str, dict[str, Any]] = {}
    for entrant, times in zip(entrants, samples, strict=True):
        low, median, high = np.percentile(times, [25, 50, 75]).tolist()
        if entrant.name not in results or median < results[entrant.name]["seconds"]:
            timing = {"seconds": median, "quartiles": [low, high], "items": entrant.items}
            results[entrant.name] = {**timing, **entrant.details}
    return {"case": case, "entrants": results}


def _seconds(call: Callable[[], Any], repeats: int) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        jax.block_until_ready(call())
    return (time.perf_counter() - started) / repeats
