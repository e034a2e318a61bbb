"""timm's plain ResNets, from safetensors files."""

import dataclasses
import json
import os
import re
from pathlib import Path
from typing import Any

import jax.numpy as jnp
from flax import nnx

from gaussjax.data import Preprocessing
from gaussjax.models import Architecture, ResNet
from gaussjax.ops.arguments import check_choice

_ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
# The preprocessing of the a1_in1k weights, for a file that comes without its config.json.
_DEFAULTS = {
    "input_size": (3, 224, 224),
    "crop_pct": 0.95,
    "interpolation": "bicubic",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}
_LEAVES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def load(name: str | os.PathLike) -> ResNet:
    """Returns a pretrained ResNet in evaluation mode, for pixels in [0, 1].

    Its `spec.preprocessing` says how to resize a photo for it.

    Args:
        name: A repository on the Hugging Face hub, such as `timm/resnet18.a1_in1k`; a safetensors
            file; or a folder that has `model.safetensors`. A `config.json` beside the file is read.
    """
    try:
        import safetensors.flax
    except ImportError as error:
        raise ValueError(
            'This needs an extra; run pip install ".[pretrained]" in the gaussjax folder.'
        ) from error
    path, config = _locate(name)
    try:
        weights = safetensors.flax.load_file(path)
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is not a whole safetensors file ({error}); replace it."
        ) from error
    weights = {key: v for key, v in weights.items() if not key.endswith(".num_batches_tracked")}

    settings = _DEFAULTS | config.get("pretrained_cfg", {})
    channels, *size = settings["input_size"]
    spec = dataclasses.replace(
        _architecture(weights, path),
        preprocessing=Preprocessing(
            size, settings["crop_pct"], settings["interpolation"], channels
        ),
        class_names=config.get("label_names"),
    )
    model = nnx.eval_shape(lambda: ResNet(spec, rngs=nnx.Rngs(0)))
    weights |= {f"standardize.{key}": jnp.array(settings[key]) for key in ("mean", "std")}
    _fill(model, weights, path)
    model.eval()
    return model


def _locate(name: str | os.PathLike) -> tuple[Path, dict[str, Any]]:
    path = Path(name).expanduser()
    if path.exists():
        path = path / "model.safetensors" if path.is_dir() else path
        return path, _read_config(path.with_name("config.json"))
    is_repository = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)
    if not is_repository or path.suffix == ".safetensors":
        raise ValueError(
            f"{name} does not exist; use a file, or a name like timm/resnet18.a1_in1k."
        )
    config = _read_config(_download(str(name), "config.json"))  # first, as it may rule the rest out
    return _download(str(name), "model.safetensors"), config


def _download(repository: str, file: str) -> Path:
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except OSError as error:
        cause = str(error).partition("\n")[0][:200]
        raise ValueError(
            f"{repository} could not be downloaded ({cause}); check the name, or pass a local file."
        ) from error


def _read_config(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}); replace it.") from error
    # Some variants, such as resnetblur18, have the very same keys.
    check_choice(f"The architecture in {path}", config.get("architecture"), _ARCHITECTURES)
    return config


def _architecture(weights: dict[str, Any], path: Path) -> Architecture:
    if missing := {"conv1.weight", "fc.weight"} - weights.keys():
        raise ValueError(f"{path} lacks {min(missing)}; use a timm ResNet with its classifier.")
    blocks = {tuple(key.split(".")[:2]) for key in weights if key.startswith("layer")}
    width, channels = weights["conv1.weight"].shape[:2]
    return Architecture(
        num_classes=len(weights["fc.weight"]),
        in_channels=channels,
        width=width,
        blocks=tuple(sum(stage == f"layer{i}" for stage, _ in blocks) or 1 for i in (1, 2, 3, 4)),
        bottleneck="layer1.0.conv3.weight" in weights,
        stem="7x7",
        stem_pool="max",
    )


def _timm_key(path: tuple, spec: Architecture) -> str:
    *owner, leaf = path
    match owner:
        case ["standardize"]:
            return f"standardize.{leaf}"
        case ["head"]:
            prefix = "fc"
        case ["stem", part]:
            prefix = "conv1" if part == "conv" else "bn1"
        case ["blocks", number, *unit, part]:
            places = [(s, i) for s, count in enumerate(spec.blocks, start=1) for i in range(count)]
            if unit == ["projection"]:
                layer = "downsample.0" if part == "conv" else "downsample.1"
            else:
                layer = f"{'conv' if part == 'conv' else 'bn'}{unit[1] + 1}"
            prefix = "layer{}.{}.{}".format(*places[number], layer)
    return f"{prefix}.{_LEAVES.get(leaf, leaf)}"


def _fill(model: ResNet, weights: dict[str, Any], path: Path) -> None:
    variables = {_timm_key(p, model.spec): v for p, v in nnx.to_flat_state(nnx.state(model))}
    for problem, keys in [
        ("lacks", variables.keys() - weights.keys()),
        ("has the unused key", weights.keys() - variables.keys()),
    ]:
        if keys:
            raise ValueError(
                f"{path} {problem} {min(keys)} ({len(keys)} in all); use a plain timm ResNet."
            )
    for key, variable in variables.items():
        value = weights[key].astype(jnp.float32)
        value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
        if value.shape != variable.shape:
            raise ValueError(
                f"{path} has {key} of shape {weights[key].shape}; use a plain timm ResNet."
            )
        variable.set_value(value)
