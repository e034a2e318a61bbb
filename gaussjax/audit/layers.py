"""Where in a network a one-pixel shift stops being a mere shift."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gaussjax.audit.batches import evenly_spaced
from gaussjax.audit.calls import layer_calls
from gaussjax.audit.checks import checked_images
from gaussjax.audit.compiling import compile_pass
from gaussjax.ops.tracing import nnx_if_module
from gaussjax.ops.warps import fourier_shift, shift


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LayerError:
    """The equivariance error of one feature map.

    Attributes:
        name: The path of the layer that returned it.
        stride: Pixels of the image to each of its own.
        subsamples: Whether this layer lowered the resolution.
        error: ‖f(T x) − T f(x)‖ / ‖f(x) − its spatial mean‖, away from the borders.
        rise: By how much `error` exceeds that of the layer's input.
    """

    name: str = dataclasses.field(metadata={"static": True})
    stride: float = dataclasses.field(metadata={"static": True})
    subsamples: bool = dataclasses.field(metadata={"static": True})
    error: Any
    rise: Any


def layer_profile(model: Any, images: Any, *, count: int = 8) -> list[LayerError]:
    """Measures each layer of an NNX model under a diagonal shift of one pixel.

    A map of stride d should move by 1 / d of its pixels, which `fourier_shift` does to the
    original map. What differs from that is aliasing. The errors are means over `count` evenly
    spaced images.
    """
    if nnx_if_module(model) is None:
        raise ValueError(f"The model is a {type(model).__name__}; a profile needs an NNX module.")
    images = checked_images(images)
    rows = evenly_spaced(len(images), count)
    singles = [np.asarray(images[row : row + 1], np.float32) for row in rows]
    with jax.default_matmul_precision("highest"):
        run = compile_pass(_profile, model, singles[0])
        profiles = jax.device_get([run(image) for image in singles])
    return jax.tree.map(lambda *values: float(np.mean(values)), *profiles)


def most_to_blame(profile: list[LayerError]) -> LayerError | None:
    """Returns the subsampling layer that adds most error, if any adds some."""
    suspects = [layer for layer in profile if layer.subsamples and layer.rise > 1e-3]
    return max(suspects, key=lambda layer: layer.rise, default=None)


def _profile(model: Any, image: jax.Array) -> list[LayerError]:
    _, calls = layer_calls(model, jnp.concatenate([image, shift(image, (1, 1))]))
    strides = {image.shape[1:3]: 1.0}
    rows: list[LayerError] = []
    errors: dict[int, jax.Array] = {}

    def error_of(pair: jax.Array) -> jax.Array:
        if id(pair) not in errors:
            errors[id(pair)] = _error(pair, strides[pair.shape[1:3]])
        return errors[id(pair)]

    def record(name: str, before: jax.Array, after: jax.Array, stated: Any = None) -> None:
        ratio = before.shape[1] / after.shape[1]  # unpadded filters trim a map, so round
        old = strides[before.shape[1:3]]
        factor = round(ratio) if stated is None else int(np.max(stated))
        new = old * factor if ratio >= 1 else old / round(1 / ratio)
        new = strides.setdefault(after.shape[1:3], new)
        rise = error_of(after) - error_of(before)
        rows.append(LayerError(name, new, new > old, error_of(after), rise))

    latest = None
    for call in calls:
        if not _is_map(call.input):
            continue
        if call.input.shape[1:3] not in strides:  # a plain function, such as `nnx.max_pool`, ran
            if latest is None:
                latest = jnp.concatenate([image, shift(image, (1, 1))])
            record(f"before {call.path}", latest, call.input)
        if _is_map(call.output):
            record(call.path, call.input, call.output, getattr(call.layer, "strides", None))
            latest = call.output
    return rows


def _is_map(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 4 and len(value) == 2 and min(value.shape[1:3]) > 1


def _error(pair: jax.Array, stride: float) -> jax.Array:
    original, moved = pair.astype(jnp.float32)
    step = 1 / stride
    expected = (
        shift(original, (int(step),) * 2) if step >= 1 else fourier_shift(original, (step, step))
    )
    inner = tuple(slice((n + 1) // 4, n - (n + 1) // 4) for n in original.shape[:2])
    spread = ((original - original.mean((0, 1), keepdims=True))[inner] ** 2).sum()
    return jnp.sqrt(((moved - expected)[inner] ** 2).sum() / jnp.where(spread > 0, spread, 1))
