"""The plain networks of the kernel-perspective talk: no shortcuts and no batch norm."""

import dataclasses
import functools
import itertools
from typing import Any, Literal

import jax
from flax import nnx

from gaussjax.models.network import TORCH_UNIFORM, Network, Spec
from gaussjax.nn import GaussConv, Standardize, Subsample
from gaussjax.nn.dense_conv import FastestPlan
from gaussjax.ops.arguments import as_floats, spatial_axes, whole_number

_HE_BY_OUTPUTS = nnx.initializers.variance_scaling(2, "fan_out", "normal")
# Smoothing weakens a signal, and with no batch norm to restore it, Flax's scale would never learn.
_FOR_SMOOTHING = nnx.initializers.variance_scaling(8, "fan_in", "normal")


@dataclasses.dataclass(frozen=True, kw_only=True)
class VGGSpec(Spec):
    """Everything that shapes a `VGG`. The defaults are the CIFAR VGG-11.

    Attributes:
        stages: Each stage's convolutions, as multiples of `width`. A stage ends with a pool.
        hidden: The dense layers before the head, as multiples of `width`.
        ndim: 2 for images, which are standardised, or 1 for sequences.
        size: The taps of a convolution along each axis.
        sigma: If given, the convolutions are `GaussConv` layers of this width.
        pool: `max` or `average` of pairs, which drop an odd last sample, or `gaussian`.
        readout: How what is left of the map becomes a vector.
        use_bias: Whether any layer has a bias.
    """

    family: Literal["vgg"] = "vgg"
    stages: tuple[tuple[int, ...], ...] = ((1,), (2,), (4, 4), (8, 8), (8, 8))
    hidden: tuple[int, ...] = (8, 8)
    ndim: int = 2
    size: int = 3
    sigma: float | None = None
    pool: Literal["max", "average", "gaussian"] = "max"
    readout: Literal["mean", "max"] = "mean"
    use_bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for multiple in itertools.chain(self.hidden, *self.stages):
            whole_number("A layer's multiple of width", multiple, minimum=1)

    @property
    def spatial_axes(self) -> int:
        return self.ndim


class VGG(Network):
    """Maps images in [0, 1], or one-hot sequences, of any size to logits."""

    spec: VGGSpec

    def __init__(self, spec: VGGSpec, *, rngs: nnx.Rngs) -> None:
        self.spec, features = spec, spec.in_channels
        self.standardize = nnx.data(Standardize(features) if spec.ndim == 2 else None)
        shared: dict[str, Any] = {"use_bias": spec.use_bias, "rngs": rngs}
        dtype = None if spec.dtype == "float32" else spec.dtype
        self.stages: nnx.List[nnx.List[Any]] = nnx.List()
        for stage in spec.stages:
            widths = [features, *(spec.width * multiple for multiple in stage)]
            pairs, features = itertools.pairwise(widths), widths[-1]
            self.stages.append(
                nnx.List(_conv(spec, *pair, dtype=dtype, **shared) for pair in pairs)
            )
        self.subsample = nnx.data(
            Subsample(ndim=spec.ndim, mode="constant") if spec.pool == "gaussian" else None
        )
        widths = [features, *(spec.width * multiple for multiple in spec.hidden)]
        dense: Any = functools.partial(nnx.Linear, kernel_init=TORCH_UNIFORM, **shared)
        self.hidden = nnx.List(dense(*pair, dtype=dtype) for pair in itertools.pairwise(widths))
        self.head = dense(widths[-1], spec.num_classes)

    def embed(self, images: jax.Array) -> jax.Array:
        axes = spatial_axes(images, self.spec.ndim)
        x = as_floats(images) if self.standardize is None else self.standardize(images)
        for stage in self.stages:
            for conv in stage[:-1]:
                x = jax.nn.relu(conv(x))
            x = stage[-1](x)
            if self.subsample is not None:
                x = self.subsample(jax.nn.relu(x))
            elif self.spec.pool == "max":  # it commutes with ReLU, which then has less to do
                x = jax.nn.relu(_pairs(x, axes).max(_second_axes(axes)))
            else:
                x = _pairs(jax.nn.relu(x), axes).mean(_second_axes(axes))
        x = x.max(axes) if self.spec.readout == "max" else x.mean(axes)
        for layer in self.hidden:
            x = jax.nn.relu(layer(x))
        return x


def _conv(spec: VGGSpec, inputs: int, outputs: int, **options: Any) -> nnx.Conv | GaussConv:
    if spec.sigma is not None:
        options |= {"kernel_init": _FOR_SMOOTHING}
        return GaussConv(inputs, outputs, sigma=spec.sigma, ndim=spec.ndim, **options)
    options |= {"kernel_init": _HE_BY_OUTPUTS, "conv_general_dilated": FastestPlan()}
    return nnx.Conv(inputs, outputs, (spec.size,) * spec.ndim, **options)


def _pairs(x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    """Splits each axis into pairs. A single sample stays as it is."""
    for axis in reversed(axes):
        pair = min(x.shape[axis], 2)
        x = jax.lax.slice_in_dim(x, 0, x.shape[axis] // pair * pair, axis=axis)
        x = x.reshape(*x.shape[:axis], x.shape[axis] // pair, pair, *x.shape[axis + 1 :])
    return x


def _second_axes(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis + count for count, axis in enumerate(axes, start=1))
