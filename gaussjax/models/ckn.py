"""Convolutional kernel networks."""

import dataclasses
import itertools
from typing import Literal

import jax
from flax import nnx

from gaussjax import kernels
from gaussjax.kernels.operators import Grid, pooling_map
from gaussjax.models.network import Network, Spec
from gaussjax.nn import CKNConv
from gaussjax.nn.standardize import as_pixels
from gaussjax.ops.arguments import spatial_axes
from gaussjax.ops.norms import unit


@dataclasses.dataclass(frozen=True, kw_only=True)
class CKNSpec(Spec):
    """Everything that shapes a `CKN`. The defaults are the two-layer network for CIFAR-10.

    Attributes:
        filters: Each layer's anchors, as multiples of `width`.
        patches: Each layer's patch size. Layers of size 1 use the kernel u².
        strides: Each layer's pooling stride.
        bandwidth: That of the other layers' exponential kernel.
        grid: As in `kernels.pool`.
        whiten: Whether each image is whitened first.
        rotations: With a multiple of 4, the model is invariant to that many rotations.
        image_size: The head reads the whole last map, so it takes images of this size only.
    """

    family: Literal["ckn"] = "ckn"
    filters: tuple[int, ...] = (1, 4)
    patches: tuple[int, ...] = (3, 3)
    strides: tuple[int, ...] = (2, 6)
    bandwidth: float = 0.6
    grid: Grid = "start"
    whiten: bool = True
    rotations: int = 0
    image_size: tuple[int, ...] = (32, 32)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.filters) == len(self.patches) == len(self.strides):
            raise ValueError(
                f"filters, patches and strides are {self.filters}, {self.patches} and "
                f"{self.strides}; give one of each for every layer."
            )


class CKN(Network):
    """Maps `(*batch, height, width, channels)` pixels in [0, 1] to logits."""

    spec: CKNSpec

    def __init__(self, spec: CKNSpec, *, rngs: nnx.Rngs) -> None:
        self.spec = spec
        widths = [spec.in_channels, *(spec.width * multiple for multiple in spec.filters)]
        height, width = spec.image_size
        self.layers: nnx.List[CKNConv] = nnx.List()
        for ends, size, stride in zip(
            itertools.pairwise(widths), spec.patches, spec.strides, strict=True
        ):
            kappa = kernels.Kappa("exponential" if size > 1 else "power", spec.bandwidth)
            self.layers.append(
                CKNConv(*ends, size, kappa=kappa, strides=stride, grid=spec.grid, rngs=rngs)
            )
            height, width = (pooling_map(n, stride, spec.grid).length for n in (height, width))
        self.head = nnx.Linear(height * width * widths[-1], spec.num_classes, rngs=rngs)

    def features(self, images: jax.Array, depth: int | None = None) -> jax.Array:
        """Returns the map after `depth` layers. With rotations, it has an axis of angles."""
        size = tuple(images.shape[axis] for axis in spatial_axes(images, 2))
        if size != self.spec.image_size:
            raise ValueError(f"The images are {size}; this model takes {self.spec.image_size}.")
        x = jax.numpy.asarray(as_pixels(images, self.spec.in_channels))
        x = kernels.whiten(x) if self.spec.whiten else x
        x = kernels.lift(x, self.spec.rotations) if self.spec.rotations else x
        x = x if self.spec.dtype == "float32" else x.astype(self.spec.dtype)
        for layer in self.layers[:depth]:
            x = layer(x)
        return x

    def embed(self, images: jax.Array) -> jax.Array:
        x = self.features(images)
        x = jax.lax.collapse(x.mean(-4) if self.spec.rotations else x, -3).astype("float32")
        return unit(x - x.mean(-1, keepdims=True))

    def frozen(self) -> CKN:
        """Returns a copy for inference, with `CKNConv.frozen` layers."""
        copy = nnx.clone(self)
        copy.layers = nnx.List(layer.frozen() for layer in self.layers)
        return copy
