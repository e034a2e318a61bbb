"""An ordinary convolution, with this library's borders and sampling grid."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax

from gaussjax.ops.borders import Mode, check_mode, margins
from gaussjax.ops.dense import correlate, windows, with_margins
from gaussjax.ops.plans import choice


class DenseConv(nnx.Conv):
    """A square 2-D `nnx.Conv` that takes any border rule and samples at 0, stride, 2 · stride...

    Flax's `SAME` starts at 1 when the stride is 2, off the grid of `GaussConv` and `Subsample`.
    With `plans`, a layer with no stride, dilation or groups takes the library's fastest plan, such
    as Winograd's, instead of XLA's convolution. Other keywords go to `nnx.Conv`.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        size: int,
        *,
        mode: Mode = "constant",
        plans: bool = False,
        **options: Any,
    ) -> None:
        check_mode(mode)
        self.mode = mode
        super().__init__(
            in_features,
            out_features,
            (size, size),
            padding=(margins(size) if mode == "constant" else (0, 0),) * 2,
            conv_general_dilated=_convolve,
            **options,
        )
        steps = (self.strides, self.input_dilation, self.kernel_dilation, self.feature_group_count)
        self.plans = plans and all(step == 1 for step in jax.tree.leaves(steps))
        if self.plans:
            self.conv_general_dilated = FastestPlan(mode)

    def __call__(self, inputs: jax.Array, out_sharding: Any = None) -> jax.Array:
        if self.mode != "constant" and not self.plans:
            inputs = with_margins(inputs, self.kernel_size, self.mode)
        return super().__call__(inputs, out_sharding)


@dataclasses.dataclass(frozen=True)
class FastestPlan:
    """A `conv_general_dilated` for a plain layer at stride 1. It ignores Flax's options."""

    mode: Mode = "constant"

    def __call__(self, x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
        return correlate(x, kernel, self.mode)


def _convolve(
    x: jax.Array, kernel: jax.Array, strides: Any, padding: Any, **options: Any
) -> jax.Array:
    """Runs XLA's convolution, except where a matrix product of patches is far faster on a CPU."""
    size = kernel.shape[0]
    spacing = {*options["lhs_dilation"], *options["rhs_dilation"]}
    plain = options["feature_group_count"] == 1 and spacing == {1}
    if not plain or not choice.is_slow_in_xla(x.shape, kernel.shape):
        return lax.conv_general_dilated(x, kernel, strides, padding, **options)
    patches = windows(jnp.pad(x, ((0, 0), *padding, (0, 0))), (size, size), strides)
    return jnp.matmul(patches, kernel.reshape(-1, kernel.shape[-1]), precision=options["precision"])
