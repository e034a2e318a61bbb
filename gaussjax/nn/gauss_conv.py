"""The Gaussian-derivative layer."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from flax.nnx.nn.dtypes import promote_dtype
from flax.typing import Dtype, Initializer, PrecisionLike
from jax import lax

from gaussjax.ops import layer
from gaussjax.ops.arguments import check_choice, per_axis, strides_per_axis, whole_number
from gaussjax.ops.basis import Basis, Derivatives, multi_indices
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.taps import resolve_radius

_LECUN_NORMAL = nnx.initializers.lecun_normal()


class GaussConv(nnx.Module):
    """A convolution whose kernels are learned combinations of a Gaussian and its derivatives.

    It maps `(*batch, *space, in_features)` to `(*batch, *ceil(space / strides), out_features)`.
    `gaussjax.gauss_conv` defines the operation and the options that it shares. `use_bias`,
    `feature_group_count`, `dtype`, `param_dtype`, `precision`, `kernel_init` and `bias_init` are
    as in `nnx.Conv`.

    Args:
        learn_sigma: Whether to train sigma too, one value for each that was given. The radius
            stays fixed; by default it leaves room for sigma to double.

    Attributes:
        kernel: The coefficients, `(basis, in_features / feature_group_count, out_features)`.
        log_sigma: With `learn_sigma`, the trained logarithm, which keeps sigma positive.

    >>> conv = GaussConv(3, 8, strides=2, rngs=nnx.Rngs(0))
    >>> conv(jnp.ones((4, 32, 32, 3))).shape, conv.dense_kernel().shape
    ((4, 16, 16, 8), (9, 9, 3, 8))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        sigma: float | Sequence[float] = 0.763,
        order: int = 2,
        ndim: int = 2,
        strides: int | Sequence[int] = 1,
        mode: Mode = "constant",
        method: str = "auto",
        learn_sigma: bool = False,
        derivatives: Derivatives = "sobel",
        truncate: float = 4.0,
        radius: int | Sequence[int] | None = None,
        tolerance: float = 0.0,
        use_bias: bool = True,
        feature_group_count: int = 1,
        dtype: Dtype | None = None,
        param_dtype: Dtype = jnp.float32,
        precision: PrecisionLike = None,
        kernel_init: Initializer = _LECUN_NORMAL,
        bias_init: Initializer = nnx.initializers.zeros,
        rngs: nnx.Rngs,
    ) -> None:
        members = len(multi_indices(order, ndim))
        Basis.create(sigma, order, ndim, derivatives, truncate, radius)  # fail now, not at a call
        check_mode(mode)
        check_choice("method", method, layer.METHODS)
        groups = whole_number("feature_group_count", feature_group_count, minimum=1)
        for name, features in [("in_features", in_features), ("out_features", out_features)]:
            if whole_number(name, features, minimum=1) % groups:
                raise ValueError(f"{name} is {features}; use a multiple of the {groups} groups.")

        self.in_features, self.out_features = in_features, out_features
        self.order, self.ndim, self.derivatives = order, ndim, derivatives
        self.strides = strides_per_axis(strides, ndim)
        self.mode, self.method, self.tolerance = mode, method, tolerance
        self.feature_group_count, self.dtype, self.precision = groups, dtype, precision
        self.initial_sigma = tuple(map(float, per_axis("sigma", sigma, ndim)))
        self.radius = tuple(
            resolve_radius(2 * width if learn_sigma else width, reach, truncate)
            for width, reach in zip(
                self.initial_sigma, per_axis("radius", radius, ndim), strict=True
            )
        )

        shape = (members, in_features // groups, out_features)
        self.kernel = nnx.Param(kernel_init(rngs.params(), shape, param_dtype))
        self.bias: nnx.Param | None = nnx.data(
            nnx.Param(bias_init(rngs.params(), (out_features,), param_dtype)) if use_bias else None
        )
        # Float32 at least: Adam's small steps would round away in 16 bits.
        sigma_dtype = jnp.promote_types(param_dtype, jnp.float32)
        self.log_sigma: nnx.Param | None = nnx.data(
            nnx.Param(jnp.log(jnp.asarray(sigma, sigma_dtype))) if learn_sigma else None
        )

    @property
    def sigma(self) -> jax.Array | tuple[float, ...]:
        """The current width in pixels."""
        return self.initial_sigma if self.log_sigma is None else jnp.exp(self.log_sigma[...])

    def __call__(self, x: jax.Array) -> jax.Array:
        bias = None if self.bias is None else self.bias[...]
        x, kernel, bias = promote_dtype((x, self.kernel[...], bias), dtype=self.dtype)
        y = layer.gauss_conv(
            x,
            kernel,
            **self._basis(),
            strides=self.strides,
            mode=self.mode,
            feature_group_count=self.feature_group_count,
            precision=self.precision,
            tolerance=self.tolerance,
            method=self.method,
        )
        return y if bias is None else y + lax.broadcast_to_rank(bias, y.ndim)

    def dense_kernel(self) -> jax.Array:
        """Returns the equivalent `nnx.Conv` kernel, `(*support, in / groups, out)`."""
        return layer.dense_kernel(self.kernel[...], **self._basis())

    def _basis(self) -> dict[str, Any]:
        names = ("sigma", "order", "ndim", "derivatives", "radius")
        return {name: getattr(self, name) for name in names}
