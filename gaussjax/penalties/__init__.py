"""Regularizers: pure functions of a `predict` and a batch, to add to any loss."""

from gaussjax.penalties.gradients import gradient_norm, tangent
from gaussjax.penalties.losses import (
    adversarial_examples,
    logits_and_loss_gradient_norm,
    loss_gradient_norm,
)
from gaussjax.penalties.perturbations import adversarial, deformation
from gaussjax.penalties.shifts import logits_and_shift_drift, shift_drift

__all__ = [
    "adversarial",
    "adversarial_examples",
    "deformation",
    "gradient_norm",
    "logits_and_loss_gradient_norm",
    "logits_and_shift_drift",
    "loss_gradient_norm",
    "shift_drift",
    "tangent",
]
