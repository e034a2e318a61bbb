"""The description of a residual network."""

import dataclasses
from typing import Literal

from gaussjax.models.network import Spec
from gaussjax.nn import readout as readouts
from gaussjax.ops.arguments import whole_number
from gaussjax.ops.borders import Mode


@dataclasses.dataclass(frozen=True)
class Architecture(Spec):
    """Everything that shapes a `ResNet`. The defaults are the CIFAR ResNet-18.

    Attributes:
        blocks: Residual blocks in each stage. Each stage doubles the channels.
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
        dense_plans: Whether ordinary convolutions take this library's plans too. The function
            is the same, and a wide network is faster on a CPU. Without, they are XLA's.
        mode: The border rule, everywhere.
        readout: A kind of `nn.Readout`.
        activation: The nonlinearity.
        batch_norm: Without it, the weights start as PyTorch's do, as in the kernel talk.
        zero_residuals: Whether each block's last batch norm, if it has one, starts with a scale
            of 0. The block is then its shortcut at first, and a deep network learns much sooner.
    """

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
    dense_plans: bool = False
    mode: Mode = "constant"
    readout: readouts.Kind = "mean"
    activation: Literal["relu", "gelu"] = "relu"
    batch_norm: bool = True
    zero_residuals: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        blocks = tuple(whole_number("blocks", count, minimum=1) for count in self.blocks)
        object.__setattr__(self, "blocks", blocks)
