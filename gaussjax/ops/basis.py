"""The Gaussian-derivative basis."""

import dataclasses
import functools
import itertools
import math
from typing import Any, Literal, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np

from gaussjax.ops.arguments import check_choice, per_axis, whole_number
from gaussjax.ops.taps import (
    Radius,
    Sigma,
    Taps,
    as_sigma,
    compose,
    difference_taps,
    gaussian_taps,
    is_traced,
    resolve_radius,
)

Derivatives = Literal["sobel", "analytic"]
MAX_KERNEL_VALUES = 2**28


def multi_indices(order: int, ndim: int) -> list[tuple[int, ...]]:
    """Lists the derivatives along each axis, for each filter of the basis in turn.

    >>> multi_indices(2, 2)
    [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    """
    order, ndim = whole_number("order", order, minimum=0), whole_number("ndim", ndim, minimum=1)
    return [
        tuple(axes.count(axis) for axis in range(ndim))
        for degree in range(order + 1)
        for axes in itertools.combinations_with_replacement(range(ndim), degree)
    ]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Basis:
    """A separable basis, held as convolution taps for each axis.

    Attributes:
        taps: For each axis, the derivatives of order 0, 1, ... as `(order + 1, width)`.
        gaussians: With Sobel-type derivatives, each axis's smoothing filter alone.
        stencils: With Sobel-type derivatives, the short differences that follow the smoothing.
    """

    taps: tuple[Taps, ...]
    gaussians: tuple[Taps, ...] = ()
    stencils: tuple[Taps, ...] = ()

    @classmethod
    def create(
        cls,
        sigma: Sigma,
        order: int,
        ndim: int,
        derivatives: Derivatives,
        truncate: float,
        radius: Radius,
    ) -> Self:
        """Builds the basis; `filter_bank` describes the arguments."""
        check_choice("derivatives", derivatives, get_args(Derivatives))
        degrees = range(whole_number("order", order, minimum=0) + 1)
        differences = np.stack([difference_taps(n, size=order + order % 2 + 1) for n in degrees])
        taps, gaussians, stencils = [], [], []
        radii = per_axis("radius", radius, ndim)
        for width, reach in zip(map(as_sigma, per_axis("sigma", sigma, ndim)), radii, strict=True):
            if not is_traced(width) and width == 0:
                raise ValueError("sigma is 0, where the derivatives vanish; use a positive width.")
            reach = resolve_radius(width, reach, truncate)
            xp: Any = jnp if is_traced(width) else np
            scales = xp.stack([width**n for n in degrees])[:, None]
            if derivatives == "analytic":
                rows = [gaussian_taps(width, order=n, radius=reach) for n in degrees]
                taps.append(scales * xp.stack(rows))
            else:
                gaussians.append(gaussian_taps(width, radius=reach))
                stencils.append(scales * differences)
                taps.append(scales * compose(gaussians[-1], differences))
        return cls(tuple(taps), tuple(gaussians), tuple(stencils))

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.taps)

    @property
    def order(self) -> int:
        """The highest total number of derivatives."""
        return len(self.taps[0]) - 1


def check_kernel_size(factors: tuple[Any, ...], copies: int) -> None:
    """Refuses dense kernels that would not fit in memory. The layer itself never builds them."""
    values = copies * math.prod(factor.shape[-1] for factor in factors)
    if values > MAX_KERNEL_VALUES:
        raise ValueError(
            f"The dense kernels would have {values:,} values, past the limit of "
            f"{MAX_KERNEL_VALUES:,}; lower sigma or the radius."
        )


def outer_products(factors: tuple[Any, ...]) -> Any:
    """Expands `(order + 1, n_i)` factors, one for each axis, to `(basis, n_1, n_2, ...)`."""
    ndim = len(factors)
    orders = np.array(multi_indices(len(factors[0]) - 1, ndim))
    check_kernel_size(factors, len(orders))
    spread = [
        factor[orders[:, axis]].reshape(len(orders), *(-1 if i == axis else 1 for i in range(ndim)))
        for axis, factor in enumerate(factors)
    ]
    return functools.reduce(lambda a, b: a * b, spread)


def filter_bank(
    sigma: Sigma,
    *,
    order: int = 2,
    ndim: int = 2,
    derivatives: Derivatives = "sobel",
    truncate: float = 4.0,
    radius: Radius = None,
) -> jax.Array:
    """Returns the Gaussian and its partial derivatives as convolution kernels.

    They come by total order, first axis first: in 2-D, G, ∂₀G, ∂₁G, ∂₀₀G, ∂₀₁G, ∂₁₁G. Each
    derivative is multiplied by its axis's sigma, so that none fades as sigma grows.

    Args:
        sigma: Width in pixels, one value or one for each axis. May be traced if `radius` is given.
        order: The highest total number of derivatives.
        ndim: Number of spatial axes.
        derivatives: `sobel` takes Sobel-type differences of the Gaussian, which widens it by
            `ceil(order / 2)` taps a side. `analytic` samples its exact derivatives.
        truncate: The Gaussian ends at this many sigmas.
        radius: The Gaussian's taps on each side of the centre. Overrides `truncate`.

    Returns:
        Kernels of shape `(basis, *support)`.

    >>> filter_bank(0.763).shape
    (6, 9, 9)
    """
    ndim = whole_number("ndim", ndim, minimum=1)
    basis = Basis.create(sigma, order, ndim, derivatives, truncate, radius)
    return jnp.asarray(outer_products(basis.taps))
