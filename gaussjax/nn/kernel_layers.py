"""Layers from the kernel theory. `gaussjax.kernels` defines what they compute."""

import jax
from flax import nnx

from gaussjax.kernels import Activation, Kappa, ckn_conv, homogeneous_conv
from gaussjax.kernels.nystrom import projection
from gaussjax.kernels.operators import Grid
from gaussjax.ops.arguments import whole_number
from gaussjax.ops.borders import Mode, check_mode

_EXPONENTIAL, _SMOOTH_RELU = Kappa(bandwidth=0.6), Activation()


class CKNConv(nnx.Module):
    """A convolutional kernel network's layer: patches, Nyström projection, Gaussian pooling.

    Attributes:
        anchors: `(size, size, in_features, out_features)`. Only their directions count.

    >>> CKNConv(3, 8, strides=2, rngs=nnx.Rngs(0))(jax.numpy.ones((4, 9, 9, 3))).shape
    (4, 5, 5, 8)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        size: int = 3,
        *,
        kappa: Kappa = _EXPONENTIAL,
        strides: int = 1,
        grid: Grid = "start",
        mode: Mode = "constant",
        rngs: nnx.Rngs,
    ) -> None:
        check_mode(mode)
        self.kappa, self.grid, self.mode = kappa, grid, mode
        self.strides = whole_number("strides", strides, minimum=1)
        self.anchors = _filters(size, in_features, out_features, rngs)
        self.mixing: nnx.Variable | None = nnx.data(None)

    def __call__(self, x: jax.Array) -> jax.Array:
        mixing = None if self.mixing is None else self.mixing[...]
        options: dict = {"stride": self.strides, "grid": self.grid, "mode": self.mode}
        return ckn_conv(x, self.anchors[...], self.kappa, mixing=mixing, **options)

    def frozen(self) -> CKNConv:
        """Returns a copy with nothing to train, which keeps its matrix R instead of finding it."""
        copy = nnx.clone(self)
        copy.anchors = nnx.Variable(self.anchors[...])
        copy.mixing = nnx.Variable(projection(self.anchors[...], self.kappa))
        return copy


class HomogeneousConv(nnx.Module):
    """A convolution with the activation ‖z‖ σ(⟨w, z⟩ / ‖z‖), a smooth stand-in for ReLU(⟨w, z⟩)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        size: int = 3,
        *,
        activation: Activation | Kappa = _SMOOTH_RELU,
        mode: Mode = "constant",
        rngs: nnx.Rngs,
    ) -> None:
        check_mode(mode)
        self.activation, self.mode = activation, mode
        self.kernel = _filters(size, in_features, out_features, rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        return homogeneous_conv(x, self.kernel[...], self.activation, mode=self.mode)


def _filters(size: int, inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Variable:
    """Draws filters of length about 1."""
    sizes = {"size": size, "in_features": inputs, "out_features": outputs}
    shape = [whole_number(name, value, minimum=1) for name, value in sizes.items()]
    return nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), (size, *shape)))
