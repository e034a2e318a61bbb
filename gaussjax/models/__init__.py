"""The families of networks, the presets that name their variants, and their bounds."""

from gaussjax.models.architecture import Architecture
from gaussjax.models.bounds import shift_bounds
from gaussjax.models.ckn import CKN, CKNSpec
from gaussjax.models.folding import fold_batch_norm
from gaussjax.models.linear import linear_layers
from gaussjax.models.lipschitz import certified_radii, feature_lipschitz
from gaussjax.models.network import Network, Spec
from gaussjax.models.norm_report import norm_report
from gaussjax.models.presets import PRESETS, build, create, resolve
from gaussjax.models.resnet import ResNet
from gaussjax.models.vgg import VGG, VGGSpec

__all__ = [
    "CKN",
    "PRESETS",
    "VGG",
    "Architecture",
    "CKNSpec",
    "Network",
    "ResNet",
    "Spec",
    "VGGSpec",
    "build",
    "certified_radii",
    "create",
    "feature_lipschitz",
    "fold_batch_norm",
    "linear_layers",
    "norm_report",
    "resolve",
    "shift_bounds",
]
