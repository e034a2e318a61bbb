"""Homogeneous dot-product kernels on patches: K(z, z′) = ‖z‖ ‖z′‖ κ(cosine)."""

import dataclasses
import math
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy import special, stats

from gaussjax.ops.arguments import as_floats, check_choice, whole_number
from gaussjax.ops.matrix_functions import map_eigenvalues, matmul
from gaussjax.ops.norms import safe_norm, safe_sqrt, unit

Name = Literal["exponential", "inverse-polynomial", "polynomial", "arc-cosine", "vovk", "power"]


@dataclasses.dataclass(frozen=True)
class Kappa:
    """A function κ(u) = Σ_j b_j u^j of the cosine, with b_j ≥ 0 and κ(1) = 1.

    Attributes:
        name: `exponential` is exp((u − 1) / bandwidth²), `inverse-polynomial` 1 / (2 − u),
            `polynomial` ((p − 1 + u) / p)^p, `arc-cosine` (sin θ + (π − θ) cos θ) / π,
            `vovk` (1 + u + u²) / 3, and `power` u^p.
        bandwidth: That of the exponential kernel.
        degree: The p above.

    >>> Kappa("vovk").slope, Kappa(bandwidth=0.5).slope
    (1.0, 4.0)
    """

    name: Name = "exponential"
    bandwidth: float = 1.0
    degree: int = 2

    def __post_init__(self) -> None:
        check_choice("kernel", self.name, get_args(Name))
        whole_number("degree", self.degree, minimum=1)
        if not 0 < self.bandwidth < math.inf:
            raise ValueError(f"bandwidth is {self.bandwidth}; use a positive number.")

    def __call__(self, cosines: ArrayLike) -> jax.Array:
        u, p = as_floats(cosines), self.degree
        match self.name:
            case "exponential":
                return jnp.exp((u - 1) / self.bandwidth**2)
            case "inverse-polynomial":
                return 1 / (2 - u)
            case "polynomial":
                return ((p - 1 + u) / p) ** p
            case "arc-cosine":
                return _arc_cosine(u)
            case "vovk":
                return (1 + u + u * u) / 3
        return u**p

    @property
    def slope(self) -> float:
        """κ′(1). The kernel map is non-expansive if it is at most 1."""
        return float({"exponential": self.bandwidth**-2, "power": self.degree}.get(self.name, 1))

    def coefficients(self, count: int) -> np.ndarray:
        """Returns the first b_j."""
        j = np.arange(count)
        match self.name:
            case "exponential":
                return stats.poisson.pmf(j, self.slope)
            case "inverse-polynomial":
                return 0.5 ** (j + 1)
            case "polynomial":
                return stats.binom.pmf(j, self.degree, 1 / self.degree)
            case "arc-cosine":
                even = abs(special.binom(0.5, j // 2) / (j // 2 * 2 - 1)) / np.pi
                return np.where(j % 2, (j == 1) / 2, even)
            case "vovk":
                return (j < 3) / 3
        return 1.0 * (j == self.degree)


def as_kappa(kernel: Kappa | Name, bandwidth: float) -> Kappa:
    """Lets a name stand for a kernel."""
    return kernel if isinstance(kernel, Kappa) else Kappa(kernel, bandwidth)


def patch_kernel(first: ArrayLike, second: ArrayLike, kappa: Kappa) -> jax.Array:
    """Returns K between each of `(n, size)` patches and each of `(m, size)`."""
    first, second = as_floats(first), as_floats(second)
    lengths = jnp.outer(safe_norm(first, -1), safe_norm(second, -1))
    return lengths * kappa(matmul(unit(first), unit(second).T))


def kernel_map(patches: ArrayLike, kappa: Kappa) -> jax.Array:
    """The operator M, exactly: maps `(..., size)` patches to vectors whose dot products are K.

    The true features have no end. These are their coordinates in the span of those given, so
    each has as many as there are patches, and only results of one call can be compared.
    """
    patches = as_floats(patches)
    rows = patches.reshape(-1, patches.shape[-1])
    features = map_eigenvalues(safe_sqrt, patch_kernel(rows, rows, kappa))
    return features.reshape(*patches.shape[:-1], -1)


@jax.custom_jvp
def _arc_cosine(u: jax.Array) -> jax.Array:
    u = u.clip(-1, 1)  # rounding can pass either end
    return (jnp.sqrt(1 - u * u) + jnp.arccos(-u) * u) / jnp.pi


@_arc_cosine.defjvp
def _arc_cosine_slope(primals: tuple, tangents: tuple) -> Any:
    # The two terms' own derivatives are infinite at ±1, and cancel.
    return _arc_cosine(*primals), tangents[0] * jnp.arccos(-primals[0].clip(-1, 1)) / jnp.pi
