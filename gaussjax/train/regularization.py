"""The settings that regularize a run. All are off by default, and any can be combined."""

import dataclasses
from typing import Literal

_MODIFIERS = {
    "candidates": ("adversarial_radius",),
    "pgd_norm": ("pgd_radius",),
    "spectral_decay": ("spectral_radius",),
    "spectral_norm": ("spectral_radius", "spectral_penalty"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Regularization:
    """Augmentation, and the methods of the kernel-perspective talk. Radii are in pixel units."""

    crop_padding: int = 0
    """Pad each image with this many black pixels, and crop it back at random."""
    flip: bool = False
    """Mirror half of the images, left to right."""
    deform: float = 0.0
    """Deform each training image at random, with this strength; 1 suits digits."""
    substitution: float = 0.0
    """In half of the sequences, redraw each letter with this chance."""
    weight_decay: float = 0.0
    """Add this multiple of every parameter to its gradient."""
    gradient_penalty: float = 0.0
    """The weight of ‖∇f‖², the logits' steepest slopes; try 0.01."""
    adversarial_radius: float = 0.0
    """The ε of ‖f‖²_δ, the logits' largest rise within that distance; try 0.1."""
    candidates: int | None = None
    """Screen the search of ‖f‖²_δ to this many examples for each class, such as 8."""
    deformation_penalty: float = 0.0
    """The weight of ‖f‖²_τ, the logits' largest change under deformations; try 0.03."""
    tangent_penalty: float = 0.0
    """The weight of ‖D_τ f‖², the logits' slopes along deformations; try 0.003."""
    loss_gradient_penalty: float = 0.0
    """The weight of grad-ℓ2, the loss's mean squared slope; try 0.1."""
    pgd_radius: float = 0.0
    """Train on adversarial examples within this radius, instead of the clean ones."""
    pgd_norm: Literal["l2", "linf"] = "l2"
    """The norm of that radius."""
    spectral_radius: float = 0.0
    """After each step, limit each layer's norm. The limit starts at 5 times this, and decays."""
    spectral_decay: float = 2.0
    """The epochs over which that limit's excess falls by a factor e. With 0 it has none."""
    spectral_penalty: float = 0.0
    """The weight of the sum of the layers' squared norms."""
    spectral_norm: Literal["flattened", "operator"] = "flattened"
    """The norm for those: the flattened kernel's, or a bound on the convolution's own."""

    def idle_setting(self) -> tuple[str, str] | None:
        """Names a setting that only modifies a method which is off, and that method's."""
        for name, methods in _MODIFIERS.items():
            is_set = getattr(self, name) != getattr(Regularization, name)
            if is_set and not any(getattr(self, method) for method in methods):
                return name, methods[0]
        return None

    @property
    def probes_the_model(self) -> bool:
        """Whether any method runs the model on inputs of its own, or takes their gradient."""
        gradients = self.gradient_penalty or self.tangent_penalty or self.loss_gradient_penalty
        return bool(
            gradients or self.adversarial_radius or self.deformation_penalty or self.pgd_radius
        )
