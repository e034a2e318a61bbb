"""The talk's methods as settings of `Recipe`, and the figures that it reports for them."""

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

    def around(self, value: float) -> "Ladder":
        """Returns the same ladder, centred on the rung nearest a value."""
        rung = round(math.log(value / self.centre, self.ratio))
        return Ladder(self.centre * self.ratio**rung, self.ratio)


def ingredients(method: str) -> list[str]:
    return [] if method == NONE else method.removesuffix(DEFORMED).split(" + ")


def fixed_settings(method: str) -> dict:
    """Returns what a method sets besides its strengths."""
    deformed = {"deform": 1.0} if method.endswith(DEFORMED) else {}
    return deformed | ({"pgd_norm": "linf"} if "PGD-ℓ∞" in method else {})


# Percentages. CIFAR-10: VGG-11 without and with augmentation, then ResNet-18 likewise.
CIFAR = {
    NONE: (43.75, 50.70, 37.12, 45.23),
    BASELINE: (43.95, 51.32, 37.09, 44.85),
    "SN proj": (46.70, 54.14, 37.28, 47.12),
    "PGD-ℓ2": (44.40, 51.25, 41.87, 45.80),
    "grad-ℓ2": (43.88, 55.19, 44.65, 49.30),
    "‖f‖²_δ": (45.07, 51.41, 43.72, 48.73),
    "‖∇f‖²": (46.37, 54.80, 44.97, 48.99),
    "PGD-ℓ2 + SN proj": (46.66, 54.19, 41.25, 47.47),
    "grad-ℓ2 + SN proj": (46.88, 55.32, 42.78, 48.73),
    "‖f‖²_δ + SN proj": (46.72, 54.02, 43.56, 48.12),
    "‖∇f‖² + SN proj": (46.80, 55.24, 44.92, 49.06),
}
# With 300 and 1,000 examples.
MNIST = {
    BASELINE: (89.32, 94.08),
    "SN proj": (90.69, 95.01),
    "grad-ℓ2": (93.63, 96.67),
    "‖f‖²_δ": (94.17, 96.99),
    "‖∇f‖²": (94.08, 96.82),
    "weight decay (*)": (92.41, 95.64),
    "grad-ℓ2 (*)": (95.05, 97.48),
    "‖D_τ f‖²": (94.18, 96.98),
    "‖f‖²_τ": (94.42, 97.13),
    "‖f‖²_τ + ‖∇f‖²": (94.75, 97.40),
    "‖f‖²_τ + ‖f‖²_δ": (95.23, 97.66),
    "‖f‖²_τ + ‖f‖²_δ (*)": (95.53, 97.56),
    "‖f‖²_τ + ‖f‖²_δ + SN proj": (95.20, 97.60),
    "‖f‖²_τ + ‖f‖²_δ + SN proj (*)": (95.40, 97.77),
}
# auROC50, without and with augmentation.
PROTEINS = {
    NONE: (44.6, 50.0),
    BASELINE: (50.1, 54.6),
    "SN proj": (59.1, 63.2),
    "PGD-ℓ2": (57.5, 59.5),
    "grad-ℓ2": (54.0, 55.2),
    "‖f‖²_δ": (60.0, 60.8),
    "‖∇f‖²": (58.5, 61.1),
    "PGD-ℓ2 + SN proj": (59.6, 62.7),
    "grad-ℓ2 + SN proj": (59.2, 62.4),
    "‖f‖²_δ + SN proj": (63.0, 64.4),
    "‖∇f‖² + SN proj": (60.3, 62.5),
}
