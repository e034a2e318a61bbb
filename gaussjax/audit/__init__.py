"""The stability of any classifier."""

from gaussjax.audit import bounds, sweeps
from gaussjax.audit.layers import layer_profile, most_to_blame
from gaussjax.audit.measuring import measure
from gaussjax.audit.report import Report, compare

__all__ = ["Report", "bounds", "compare", "layer_profile", "measure", "most_to_blame", "sweeps"]
