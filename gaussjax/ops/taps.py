"""One-dimensional filters, as convolution taps centred on the middle one.

A known sigma gives NumPy taps in float64, which cost nothing under `jit`. A traced one gives JAX
taps from the same formulas.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.ops.arguments import whole_number, working_dtype

Taps = np.ndarray | jax.Array
Sigma = ArrayLike | Sequence[ArrayLike]
Radius = int | Sequence[int | None] | None

MAX_RADIUS = 2**20
_ZERO_SIGMA = 1e-15  # SciPy leaves an axis alone at or below this


def is_traced(value: object) -> bool:
    """Tells whether a transformation hides the value."""
    return isinstance(value, jax.core.Tracer)


def as_sigma(sigma: Any) -> Any:
    """Returns a checked Python float, or a traced scalar of at least 32 bits."""
    if np.ndim(sigma) != 0:
        raise ValueError(f"sigma has shape {np.shape(sigma)}; use one number for each axis.")
    if is_traced(sigma):
        return sigma.astype(working_dtype(sigma.dtype))
    if not 0 <= float(sigma) < math.inf:
        raise ValueError(f"sigma is {sigma}; use a finite width in pixels, 0 or more.")
    return float(sigma)


def resolve_radius(sigma: ArrayLike, radius: int | None, truncate: float) -> int:
    """Returns the number of taps on each side: `radius`, or else SciPy's choice."""
    if radius is None:
        if is_traced(sigma):
            raise ValueError(
                "sigma is traced, so it cannot set the filter's size; pass a static radius, "
                "about 4 times the largest sigma."
            )
        if not 0 <= truncate < math.inf:
            raise ValueError(f"truncate is {truncate}; use a finite number, 0 or more.")
        radius = int(truncate * as_sigma(sigma) + 0.5)
    radius = whole_number("radius", radius, minimum=0)
    if radius > MAX_RADIUS:
        raise ValueError(f"The radius is {radius}, past the limit of {MAX_RADIUS}; lower sigma.")
    return radius


def gaussian_taps(sigma: ArrayLike, *, order: int = 0, radius: int) -> Taps:
    """Samples a derivative of the 1-D Gaussian at the integers, as SciPy does.

    These are convolution taps: reverse them for `lax.conv_general_dilated`, which correlates.

    Args:
        sigma: Width in pixels. May be traced. At 0 the taps are an impulse, whatever the order.
        order: Number of derivatives. Static.
        radius: Taps on each side of the centre. Static.

    Returns:
        Taps of shape `(2 * radius + 1,)`.

    >>> gaussian_taps(1.0, radius=1).round(3).tolist()
    [0.274, 0.452, 0.274]
    """
    order = whole_number("order", order, minimum=0)
    radius = resolve_radius(sigma, radius, truncate=0)
    width = as_sigma(sigma)
    xp: Any = jnp if is_traced(width) else np
    is_zero = abs(width) <= _ZERO_SIGMA
    width = xp.where(is_zero, 1.0, width)
    offsets = np.arange(-radius, radius + 1)
    # The bell is 0 beyond 40 sigma; clipping keeps a tiny sigma from giving 0 * inf.
    scaled = xp.clip(offsets / width, -40, 40)
    bell = xp.exp(-0.5 * scaled**2)
    previous, hermite = 0.0, 1.0
    for degree in range(order):
        previous, hermite = hermite, scaled * hermite - degree * previous
    return xp.where(is_zero, offsets == 0, hermite * bell / bell.sum() * (-1 / width) ** order)


def difference_taps(order: int, *, size: int) -> np.ndarray:
    """Returns Sobel-type taps: `order` differences, then binomial smoothing up to `size` taps.

    >>> [difference_taps(order, size=3).tolist() for order in range(3)]
    [[0.25, 0.5, 0.25], [0.5, 0.0, -0.5], [1.0, -2.0, 1.0]]
    """
    factors = [[1.0, -1.0]] * order + [[0.5, 0.5]] * (size - 1 - order)
    return functools.reduce(np.convolve, factors, np.ones(1))


def compose(taps: Taps, stencils: np.ndarray) -> Taps:
    """Convolves 1-D taps with each row of `stencils`, keeping the full support."""
    xp: Any = np if isinstance(taps, np.ndarray) else jnp
    size = stencils.shape[1]
    shifted = xp.stack([xp.pad(taps, (i, size - 1 - i)) for i in range(size)])
    return (stencils[:, :, None] * shifted[None]).sum(1)
