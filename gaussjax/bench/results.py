"""The benchmark's records, and the machine that made them."""

import importlib.metadata
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from gaussjax.report.tables import markdown_table

_PACKAGES = {"jax", "flax", "scipy", "torch", "dm-pix", "opencv-python", "opencv-python-headless"}


def describe_machine() -> dict[str, Any]:
    """Returns the hardware and the versions that a timing depends on."""
    cpu, info = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    if info.exists():
        names = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        cpu = names[0].partition(":")[2].strip() if names else cpu
    found = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    return {
        "device": jax.devices()[0].device_kind,
        "cpu": cpu,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {name: found[name] for name in sorted(_PACKAGES & found.keys())},
    }


def table(races: Sequence[Mapping[str, Any]]) -> str:
    """Lists each entrant's median, its spread, and its time as a multiple of the race's first."""
    rows = []
    for result in races:
        first = next(iter(result["entrants"].values()))
        for name, entrant in result["entrants"].items():
            low, high = entrant["quartiles"]
            rows.append(
                [
                    result["case"] if entrant is first else "",
                    name,
                    f"{1e3 * entrant['seconds']:.4g}",
                    f"±{(high - low) / 2 / entrant['seconds']:.0%}",
                    f"{entrant['seconds'] / first['seconds']:.2f}",
                    f"{entrant['compile_seconds']:.1f}" if "compile_seconds" in entrant else "",
                    f"{entrant['peak_bytes'] / 1e6:.0f}" if "peak_bytes" in entrant else "",
                ]
            )
    return markdown_table(
        ["Case", "Entrant", "ms", "Spread", "Ratio", "Compile s", "Peak MB"], rows
    )
