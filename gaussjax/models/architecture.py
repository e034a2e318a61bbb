"""The description of a residual network: plain values, so that a run folder can store it."""

import dataclasses
from typing import Literal, get_args, get_origin

from gaussjax.data.image_files import Preprocessing
from gaussjax.nn import readout as readouts
from gaussjax.ops.arguments import check_choice, whole_number
from gaussjax.ops.borders import Mode


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Everything that shapes a `ResNet`. The defaults are the CIFAR ResNet-18.

    Attributes:
        num_classes: Number of logits.
        in_channels: Channels of the images.
        width: Channels of the first stage; each later stage doubles them.
        blocks: Residual blocks in each stage.
        bottleneck: Whether blocks are 1×1, 3×3, 1×1 with a fourfold expansion, or 3×3, 3×3.
        gauss: Which convolutions are `GaussConv`: `none`, the `spatial` (3×3) ones, or `all` but
            the shortcuts.
        stem: The first convolution. `7x7` is ImageNet's: always dense, and it halves the map.
        stem_pool: `subsample` halves the map after the stem; `max` takes 3×3 maxima first.
        subsample: A kind of `nn.Subsample`. `stride` strides the convolutions instead, and `none`
            keeps the resolution and doubles sigma.
        subsample_at: At a stage's `entry`, or after the `activation` of its first 3×3 layer.
        subsample_sigma: The width for `gaussian` subsampling.
        sigma: The width of each `GaussConv`.
        learn_sigma: Whether each `GaussConv` trains its sigma.
        truncate: The layers' Gaussians end at this many sigmas.
        tolerance: As in `gauss_conv`.
        method: As in `gauss_conv`.
        mode: The border rule, everywhere.
        readout: A kind of `nn.Readout`.
        activation: The nonlinearity.
        dtype: The type of the activations. Parameters and logits stay float32.
        preprocessing: For trained weights, how to resize an image file.
        class_names: For trained weights, what each logit stands for.
    """

    num_classes: int = 10
    in_channels: int = 3
    width: int = 64
    blocks: tuple[int, ...] = (2, 2, 2, 2)
    bottleneck: bool = False
    gauss: Literal["none", "spatial", "all"] = "none"
    stem: Literal["3x3", "7x7"] = "3x3"
    stem_pool: Literal["none", "subsample", "max"] = "none"
    subsample: Literal["stride", "average", "gaussian", "binomial", "polyphase", "none"] = "stride"
    subsample_at: Literal["entry", "activation"] = "activation"
    subsample_sigma: float = 0.763
    sigma: float = 0.763
    learn_sigma: bool = False
    truncate: float = 4.0
    tolerance: float = 0.0
    method: str = "auto"
    mode: Mode = "constant"
    readout: readouts.Kind = "mean"
    activation: Literal["relu", "gelu"] = "relu"
    dtype: Literal["float32", "bfloat16"] = "float32"
    preprocessing: Preprocessing | None = None
    class_names: tuple[str, ...] | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if get_origin(field.type) is Literal:
                check_choice(field.name, getattr(self, field.name), get_args(field.type))
        for name in ("num_classes", "in_channels", "width"):
            whole_number(name, getattr(self, name), minimum=1)
        blocks = tuple(whole_number("blocks", count, minimum=1) for count in self.blocks)
        # JSON gives lists and dictionaries, which cannot be hashed.
        object.__setattr__(self, "blocks", blocks)
        if self.class_names is not None:
            object.__setattr__(self, "class_names", tuple(self.class_names))
        if isinstance(self.preprocessing, dict):
            object.__setattr__(self, "preprocessing", Preprocessing(**self.preprocessing))
