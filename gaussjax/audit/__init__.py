"""The stability of any classifier."""

from gaussjax.audit import bounds, sweeps
from gaussjax.audit.batches import logits_of
from gaussjax.audit.layers import layer_profile, most_to_blame
from gaussjax.audit.measuring import measure
from gaussjax.audit.norms import lower_bounds, margin_bound
from gaussjax.audit.ranking import auroc50, auroc_to_rate
from gaussjax.audit.report import Report, compare

__all__ = [
    "Report",
    "auroc50",
    "auroc_to_rate",
    "bounds",
    "compare",
    "layer_profile",
    "logits_of",
    "lower_bounds",
    "margin_bound",
    "measure",
    "most_to_blame",
    "sweeps",
]
