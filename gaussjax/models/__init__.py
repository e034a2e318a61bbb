"""One residual network, and the presets that name its variants."""

from gaussjax.models.architecture import Architecture
from gaussjax.models.bounds import shift_bounds
from gaussjax.models.folding import fold_batch_norm
from gaussjax.models.presets import PRESETS, create, resolve
from gaussjax.models.resnet import ResNet

__all__ = [
    "PRESETS",
    "Architecture",
    "ResNet",
    "create",
    "fold_batch_norm",
    "resolve",
    "shift_bounds",
]
