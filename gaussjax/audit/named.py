"""The tests that an audit takes by name, other papers' protocols among them."""

import dataclasses
from collections.abc import Callable, Iterable

from gaussjax.audit import sweeps
from gaussjax.audit.sweeps import Sweep
from gaussjax.ops.arguments import check_choice
from gaussjax.ops.borders import Mode

DEFAULT_TESTS = ("shift", "subpixel", "scale", "rotate", "deform")


def resolve(tests: Iterable[str | Sweep], radius: int = 2, fill: Mode = "nearest") -> list[Sweep]:
    """Returns the sweeps. `radius` applies to the grids of shifts, and `fill` to `shift` alone."""
    named: dict[str, Callable[[], Sweep]] = {
        "shift": lambda: sweeps.shifts(radius, fill),
        "subpixel": sweeps.subpixel,
        "bilinear": lambda: sweeps.subpixel(interpolation="bilinear"),
        "crop": lambda: sweeps.crops(radius),
        "scale": sweeps.scalings,
        "rotate": sweeps.rotations,
        "deform": sweeps.deformations,
        "pgd-l2": lambda: sweeps.attacks("l2"),
        "pgd-linf": lambda: sweeps.attacks("linf"),
        "gaussnet": lambda: dataclasses.replace(sweeps.shifts(1), name="gaussnet"),
        "blurpool": lambda: sweeps.random_pairs("blurpool", -15, 16, None),
        "aps": lambda: sweeps.random_pairs("aps", -3, 2, "wrap"),
        "aps-zero": lambda: sweeps.random_pairs("aps-zero", -3, 2, "constant"),
        "alias-free": lambda: sweeps.circular_grid("alias-free", radius, 1),
        "alias-free-half": lambda: sweeps.circular_grid("alias-free-half", radius, 2),
    }
    found = []
    for test in dict.fromkeys([tests] if isinstance(tests, str | Sweep) else tests):
        if not isinstance(test, Sweep):
            check_choice("test", test, named)
        found.append(test if isinstance(test, Sweep) else named[test]())
    names = [sweep.name for sweep in found]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"The tests are {names}; give at least one, and each name once.")
    return found
