"""Regularizers: pure functions of a `predict` and a batch, to add to any loss."""

from gaussjax.penalties.shifts import logits_and_shift_drift, shift_drift

__all__ = ["logits_and_shift_drift", "shift_drift"]
