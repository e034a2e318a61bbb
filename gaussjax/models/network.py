"""What every family of models shares."""

import dataclasses
from typing import Any, Literal, get_args, get_origin

import jax
from flax import nnx

from gaussjax.data.image_files import Preprocessing
from gaussjax.ops.arguments import check_choice, whole_number


@dataclasses.dataclass(frozen=True)
class Spec:
    """The description of a model: plain values, so that a run folder can store it.

    Attributes:
        num_classes: Number of logits.
        in_channels: Channels of the images.
        width: Channels of the first stage; the later ones are multiples of it.
        dtype: The type of the activations. Parameters and logits stay float32.
        preprocessing: For trained weights, how to resize an image file.
        class_names: For trained weights, what each logit stands for.
    """

    num_classes: int = 10
    in_channels: int = 3
    width: int = 64
    _: dataclasses.KW_ONLY
    dtype: Literal["float32", "bfloat16"] = "float32"
    preprocessing: Preprocessing | None = None
    class_names: tuple[str, ...] | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            # JSON gives lists and dictionaries, which cannot be hashed.
            object.__setattr__(self, field.name, _frozen(getattr(self, field.name)))
            if get_origin(field.type) is Literal:
                check_choice(field.name, getattr(self, field.name), get_args(field.type))
        for name in ("num_classes", "in_channels", "width"):
            whole_number(name, getattr(self, name), minimum=1)
        if isinstance(self.preprocessing, dict):
            object.__setattr__(self, "preprocessing", Preprocessing(**self.preprocessing))

    @property
    def spatial_axes(self) -> int:
        """2 for images, and 1 for sequences."""
        return 2


class Network(nnx.Module):
    """A classifier: a linear `head` on what `embed` gives."""

    spec: Any
    head: nnx.Linear

    def embed(self, images: jax.Array) -> jax.Array:
        """Returns the feature vectors that the head reads."""
        raise NotImplementedError

    def __call__(self, images: jax.Array) -> jax.Array:
        return self.head(self.embed(images))


# PyTorch's default, uniform on ±1 / √fan_in. Without batch norm the starting scale matters.
TORCH_UNIFORM = nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
