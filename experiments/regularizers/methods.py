"""The talk's methods as settings of `Recipe`."""

import math
from typing import NamedTuple

SETTINGS = {
    "weight decay": "weight_decay",
    "SN proj": "spectral_radius",
    "SN penalty": "spectral_penalty",
    "PGD-ℓ2": "pgd_radius",
    "PGD-ℓ∞": "pgd_radius",
    "grad-ℓ2": "loss_gradient_penalty",
    "‖f‖²_δ": "adversarial_radius",
    "‖∇f‖²": "gradient_penalty",
    "‖f‖²_τ": "deformation_penalty",
    "‖D_τ f‖²": "tangent_penalty",
}
NONE, BASELINE, DEFORMED = "no weight decay", "weight decay", " (*)"


class Ladder(NamedTuple):
    """The values to try: `centre` times whole powers of `ratio`."""

    centre: float
    ratio: float = 10**0.5

    def at(self, rung: int) -> float:
        return float(f"{self.centre * self.ratio**rung:.2g}")

    def around(self, value: float) -> Ladder:
        """Returns the same ladder, centred on the rung nearest a value."""
        rung = round(math.log(value / self.centre, self.ratio))
        return Ladder(self.centre * self.ratio**rung, self.ratio)


def ingredients(method: str) -> list[str]:
    return [] if method == NONE else method.removesuffix(DEFORMED).split(" + ")


def fixed_settings(method: str) -> dict:
    """Returns what a method sets besides its strengths."""
    deformed = {"deform": 1.0} if method.endswith(DEFORMED) else {}
    return deformed | ({"pgd_norm": "linf"} if "PGD-ℓ∞" in method else {})
