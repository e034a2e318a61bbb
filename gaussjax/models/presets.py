"""The named models."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from flax import nnx

from gaussjax.models.architecture import Architecture
from gaussjax.models.ckn import CKN, CKNSpec
from gaussjax.models.network import Spec
from gaussjax.models.resnet import ResNet
from gaussjax.models.vgg import VGG, VGGSpec
from gaussjax.ops.arguments import check_choice

_FIFTY: dict[str, Any] = {"blocks": (3, 4, 6, 3), "bottleneck": True, "zero_residuals": True}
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
_MNIST: dict[str, Any] = {
    "in_channels": 1,
    "stages": ((1,), (2,), (4,), (8,)),
    "hidden": (),
    "use_bias": False,
}
_PROTEIN: dict[str, Any] = {"in_channels": 20, "stages": ((2,),) * 3, "hidden": (), "size": 5}

PRESETS: dict[str, Any] = {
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
    "resnet18-nobn": Architecture(batch_norm=False),
    "vgg11": VGGSpec(),
    "vgg-mnist": VGGSpec(**_MNIST, pool="average"),
    "gaussnet-mnist": VGGSpec(**_MNIST, pool="gaussian", sigma=0.5),
    "vgg-protein": VGGSpec(**_PROTEIN, ndim=1, readout="max"),
    "ckn2": CKNSpec(),
    "ckn5": CKNSpec(
        filters=(2,) * 5, patches=(3, 1, 3, 1, 3), strides=(2, 1, 2, 1, 3), bandwidth=0.5
    ),
    "ckn2-rotations": CKNSpec(grid="centred", rotations=8),
}
_FAMILIES: dict[type[Spec], Any] = {Architecture: ResNet, VGGSpec: VGG, CKNSpec: CKN}


def resolve(name: str, **changes: Any) -> Any:
    """Returns a preset's description, with some fields changed."""
    check_choice("model", name, PRESETS)
    for option in changes:
        check_choice("option", option, [field.name for field in dataclasses.fields(PRESETS[name])])
    return dataclasses.replace(PRESETS[name], **changes)


def create(
    name: str, *, num_classes: int = 10, width: int = 64, rngs: nnx.Rngs, **changes: Any
) -> Any:
    """Builds a preset, in training mode. Any field of its description may be changed by keyword.

    >>> model = create("gaussnet18", width=4, in_channels=1, rngs=nnx.Rngs(0))
    >>> model.spec.mode
    'wrap'
    """
    return build(resolve(name, num_classes=num_classes, width=width, **changes), rngs=rngs)


def build(spec: Spec, *, rngs: nnx.Rngs) -> Any:
    """Builds the model that a description stands for."""
    return _FAMILIES[type(spec)](spec, rngs=rngs)


def from_fields(fields: Mapping[str, Any]) -> Spec:
    """Reads a description back from `dataclasses.asdict`. A residual network names no family."""
    kinds = {getattr(kind, "family", None): kind for kind in _FAMILIES}
    try:
        return kinds[fields.get("family")](**fields)
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"The stored model is not understood ({error}); upgrade gaussjax."
        ) from error
