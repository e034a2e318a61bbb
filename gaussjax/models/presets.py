"""The named models."""

import dataclasses
from typing import Any

from flax import nnx

from gaussjax.models.architecture import Architecture
from gaussjax.models.resnet import ResNet
from gaussjax.ops.arguments import check_choice

_FIFTY: dict[str, Any] = {"blocks": (3, 4, 6, 3), "bottleneck": True}
_GAUSSNET: dict[str, Any] = {
    "gauss": "spatial",
    "subsample": "average",
    "subsample_at": "entry",
    "mode": "wrap",
    "readout": "window",
}
_LARGE: dict[str, Any] = {"gauss": "all"}
# Cut at 4 sigma, a wide Gaussian would ring at every frequency, and none could be dropped.
_NO_SUBSAMPLING: dict[str, Any] = {"subsample": "none", "truncate": 6.0, "tolerance": 1e-3}
_EXACT: dict[str, Any] = _NO_SUBSAMPLING | {"readout": "mean"}
_STABLE: dict[str, Any] = {
    "gauss": "spatial",
    "sigma": 0.5,
    "subsample": "gaussian",
    "subsample_sigma": 1.3,
    "activation": "gelu",
}

PRESETS: dict[str, Architecture] = {
    "resnet18": Architecture(),
    "resnet18-aa": Architecture(subsample="gaussian"),
    "resnet18-blurpool": Architecture(subsample="binomial"),
    "resnet18-aps": Architecture(subsample="polyphase", mode="wrap"),
    "gaussnet18": Architecture(**_GAUSSNET),
    "gaussnet18-nosub": Architecture(**_GAUSSNET | _NO_SUBSAMPLING),
    "gaussnet18-stable": Architecture(**_STABLE),
    "gaussnet18-exact": Architecture(**_GAUSSNET | _EXACT),
    "resnet50": Architecture(**_FIFTY, stem_pool="max"),
    "resnet50-aa": Architecture(**_FIFTY, stem_pool="max", subsample="gaussian"),
    "gaussnet50": Architecture(**_FIFTY, **_GAUSSNET, stem_pool="subsample"),
    "gaussnet50-large": Architecture(**_FIFTY, **_GAUSSNET | _LARGE, stem_pool="subsample"),
}


def resolve(name: str, **changes: Any) -> Architecture:
    """Returns a preset's architecture, with some fields changed."""
    check_choice("model", name, PRESETS)
    for option in changes:
        check_choice("option", option, [field.name for field in dataclasses.fields(Architecture)])
    return dataclasses.replace(PRESETS[name], **changes)


def create(
    name: str, *, num_classes: int = 10, width: int = 64, rngs: nnx.Rngs, **changes: Any
) -> ResNet:
    """Builds a preset, in training mode. Any field of `Architecture` may be changed by keyword.

    >>> model = create("gaussnet18", width=4, in_channels=1, rngs=nnx.Rngs(0))
    >>> model.spec.mode
    'wrap'
    """
    return ResNet(resolve(name, num_classes=num_classes, width=width, **changes), rngs=rngs)
