"""The residual network behind every preset."""

import jax
import jax.numpy as jnp
from flax import nnx

from gaussjax.models.architecture import Architecture
from gaussjax.models.network import TORCH_UNIFORM, Network
from gaussjax.nn import DenseConv, GaussConv, Readout, Standardize, Subsample
from gaussjax.ops.arguments import spatial_axes
from gaussjax.ops.borders import extend

STEEPEST = {"relu": 1.0, "gelu": 1.13}  # each activation's Lipschitz constant


class ConvNorm(nnx.Module):
    """A convolution followed by batch norm. It is a `GaussConv` if given a sigma."""

    def __init__(
        self,
        spec: Architecture,
        features: tuple[int, int],
        size: int,
        *,
        strides: int = 1,
        sigma: float | None,
        rngs: nnx.Rngs,
    ) -> None:
        dtype = None if spec.dtype == "float32" else spec.dtype
        shared: dict = {"strides": strides, "mode": spec.mode, "dtype": dtype, "rngs": rngs}
        shared |= {} if spec.batch_norm else {"kernel_init": TORCH_UNIFORM}
        self.conv: GaussConv | DenseConv
        if sigma is None:
            self.conv = DenseConv(*features, size, use_bias=False, plans=spec.dense_plans, **shared)
        else:
            names = ("learn_sigma", "truncate", "tolerance", "method")
            options = {name: getattr(spec, name) for name in names}
            self.conv = GaussConv(features[0], features[1], sigma=sigma, **options, **shared)
        # Flax's momentum of 0.99 would leave a short run with stale statistics.
        self.norm: nnx.BatchNorm | None = nnx.data(
            nnx.BatchNorm(features[1], momentum=0.9, dtype=dtype, rngs=rngs)
            if spec.batch_norm
            else None
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.conv(x)
        return x if self.norm is None else self.norm(x)


class Block(nnx.Module):
    """A residual block that may halve the resolution, on one grid for both branches."""

    def __init__(
        self,
        spec: Architecture,
        in_features: int,
        width: int,
        *,
        halve: bool,
        sigma: float,
        rngs: nnx.Rngs,
    ) -> None:
        self.spec = spec
        self.out_features = 4 * width if spec.bottleneck else width
        sizes = (1, 3, 1) if spec.bottleneck else (3, 3)
        self.first_spatial = sizes.index(3)
        strides = 2 if halve and spec.subsample == "stride" else 1
        self.subsample = nnx.data(_subsample(spec) if halve and strides == 1 else None)

        features = (in_features, *[width] * (len(sizes) - 1), self.out_features)
        gauss_sizes = {"none": (), "spatial": (3,), "all": (1, 3)}[spec.gauss]
        self.layers = nnx.List(
            ConvNorm(
                spec,
                (features[i], features[i + 1]),
                size,
                strides=strides if i == self.first_spatial else 1,
                sigma=sigma if size in gauss_sizes else None,
                rngs=rngs,
            )
            for i, size in enumerate(sizes)
        )
        if spec.zero_residuals and (last := self.layers[-1].norm) is not None:
            last.scale = nnx.Param(jnp.zeros(self.out_features))
        ends = (in_features, self.out_features)
        self.projection = nnx.data(
            ConvNorm(spec, ends, 1, strides=strides, sigma=None, rngs=rngs)
            if halve or in_features != self.out_features
            else None
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        activation = getattr(jax.nn, self.spec.activation)
        at_entry = self.spec.subsample_at == "entry"
        if self.subsample is not None and at_entry:
            x = self.subsample(x)
        shortcut = x
        for i, layer in enumerate(self.layers[:-1]):
            x = activation(layer(x))
            if self.subsample is not None and not at_entry and i == self.first_spatial:
                x, shortcut = self.subsample.together(x, shortcut)
        if self.projection is not None:
            shortcut = self.projection(shortcut)
        return activation(self.layers[-1](x) + shortcut)


class ResNet(Network):
    """Maps `(*batch, height, width, channels)` pixels in [0, 1] to logits, at any image size."""

    spec: Architecture

    def __init__(self, spec: Architecture, *, rngs: nnx.Rngs) -> None:
        self.spec = spec
        self.standardize = Standardize(spec.in_channels)
        sigma, features = spec.sigma, spec.width
        wide = spec.stem == "7x7"
        strides = 2 if wide and spec.subsample == "stride" else 1
        self.stem = ConvNorm(
            spec,
            (spec.in_channels, features),
            7 if wide else 3,
            strides=strides,
            sigma=None if wide or spec.gauss == "none" else sigma,
            rngs=rngs,
        )
        self.stem_subsample = nnx.data(_subsample(spec) if wide and strides == 1 else None)
        self.pool_subsample = nnx.data(_subsample(spec) if spec.stem_pool != "none" else None)

        growth = 2 if spec.subsample == "none" else 1  # keeps the receptive field
        sigma *= growth ** (wide + (spec.stem_pool != "none"))
        self.blocks: nnx.List[Block] = nnx.List()
        for stage, count in enumerate(spec.blocks):
            for index in range(count):
                halve = stage > 0 and index == 0
                sigma *= growth if halve else 1
                width = spec.width * 2**stage
                self.blocks.append(
                    Block(spec, features, width, halve=halve, sigma=sigma, rngs=rngs)
                )
                features = self.blocks[-1].out_features
        self.readout = Readout(spec.readout)
        start: dict = {} if spec.batch_norm else {"kernel_init": TORCH_UNIFORM}
        self.head = nnx.Linear(features, spec.num_classes, rngs=rngs, **start)

    def features(self, images: jax.Array) -> jax.Array:
        """Returns the last feature map."""
        spatial_axes(images, 2)
        x = getattr(jax.nn, self.spec.activation)(self.stem(self.standardize(images)))
        if self.stem_subsample is not None:
            x = self.stem_subsample(x)
        if self.spec.stem_pool == "max":
            x = _local_maxima(x, self.spec)
        if self.pool_subsample is not None:
            x = self.pool_subsample(x)
        for block in self.blocks:
            x = block(x)
        return x

    def embed(self, images: jax.Array) -> jax.Array:
        return self.readout(self.features(images))


def _subsample(spec: Architecture) -> Subsample | None:
    if spec.subsample == "none":
        return None
    return Subsample(spec.subsample, sigma=spec.subsample_sigma, mode=spec.mode)


def _local_maxima(x: jax.Array, spec: Architecture) -> jax.Array:
    """Takes 3×3 maxima. Unlike `nnx.max_pool`, slices have fast gradients, of any order."""
    for axis in spatial_axes(x, 2):
        size = x.shape[axis]
        x = extend(x, axis, 1, 1, "wrap" if spec.mode == "wrap" else "nearest")
        left, centre, right = (jax.lax.slice_in_dim(x, i, i + size, axis=axis) for i in range(3))
        x = jnp.maximum(jnp.maximum(left, centre), right)
    return x
