"""CNNs with smooth homogeneous activations, which lie in the kernel's space."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy import special

from gaussjax.kernels import pairs
from gaussjax.kernels.dot_products import Kappa
from gaussjax.kernels.operators import Grid, pool
from gaussjax.ops.arguments import as_floats, check_choice
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.dense import correlate, windows, with_margins
from gaussjax.ops.norms import safe_inverse, safe_norm, safe_sqrt
from gaussjax.ops.plans import choice

Name = Literal["smooth-relu", "sigmoid", "sin", "square", "linear"]
_TERMS = 160


@dataclasses.dataclass(frozen=True)
class Activation:
    """A smooth function σ(u) = Σ_j a_j u^j.

    Attributes:
        name: `sigmoid` is (1 + erf(√π u)) / 2, and `smooth-relu` is its integral from −∞.
    """

    name: Name = "smooth-relu"

    def __post_init__(self) -> None:
        check_choice("activation", self.name, get_args(Name))

    def __call__(self, u: jax.Array) -> jax.Array:
        if self.name in ("smooth-relu", "sigmoid"):
            step = (1 + jax.lax.erf(math.sqrt(math.pi) * u)) / 2
            bell = jnp.exp(-math.pi * u * u) / (2 * math.pi)
            return step if self.name == "sigmoid" else u * step + bell
        return jnp.sin(u) if self.name == "sin" else u * u if self.name == "square" else u

    def coefficients(self, count: int) -> np.ndarray:
        """Returns the first a_j."""
        j = np.arange(count)
        if self.name == "smooth-relu":
            return np.r_[1 / (2 * np.pi), Activation("sigmoid").coefficients(count)[:-1] / j[1:]]
        if self.name == "sigmoid":
            odd = (-np.pi) ** (j // 2) / special.factorial(j // 2) / np.maximum(j, 1)
            return np.where(j % 2, odd, (j == 0) / 2)
        if self.name == "sin":
            return j % 2 * (-1.0) ** (j // 2) / special.factorial(j)
        return 1.0 * (j == (2 if self.name == "square" else 1))


def c_sigma_squared(activation: Activation | Kappa, kappa: Kappa, squared_length: float) -> float:
    """Returns C_σ²(λ²) = Σ_j a_j² / b_j · λ^(2j), or infinity if 160 terms do not settle it."""
    a, b = activation.coefficients(_TERMS), kappa.coefficients(_TERMS)
    with np.errstate(all="ignore"):
        powers = special.xlogy(np.arange(_TERMS), squared_length)
        terms = np.exp(
            np.where(
                (a == 0) | np.isneginf(powers), -np.inf, 2 * np.log(abs(a)) - np.log(b) + powers
            )
        )
    total = float(terms.sum())
    return total if terms[-8:].sum() <= 1e-9 * total else math.inf


def homogeneous_conv(
    x: ArrayLike,
    kernel: ArrayLike,
    activation: Callable[[jax.Array], jax.Array],
    *,
    mode: Mode = "constant",
    norms: ArrayLike | None = None,
) -> jax.Array:
    """Returns ‖z‖ σ(⟨w, z⟩ / ‖z‖) for each filter w and each patch z of `extract_patches`.

    Args:
        x: Shape `(*batch, height, width, in)`.
        kernel: The filters, `(size, size, in, out)`.
        activation: σ, such as an `Activation` or a `Kappa`.
        mode: Border rule.
        norms: Stands in for ‖z‖, `(*batch, height, width)`.
    """
    lengths, projections = polar_products(as_floats(x), as_floats(kernel), mode, norms)
    return lengths[..., None] * activation(projections)


def polar_products(
    x: jax.Array, kernel: jax.Array, mode: Mode, norms: ArrayLike | None = None
) -> tuple[jax.Array, jax.Array]:
    """Returns ‖z‖ and ⟨w, z⟩ / ‖z‖, which is 0 for a blank patch."""
    check_mode(mode)
    if kernel.ndim != 4 or x.ndim < 3 or x.shape[-1] != kernel.shape[2]:
        raise ValueError(
            f"An input of shape {x.shape} does not fit a kernel of shape {kernel.shape}; use "
            "(*batch, height, width, in) and (size, size, in, out)."
        )
    sizes, is_given = kernel.shape[:2], norms is not None
    if norms is None:
        squares = with_margins(jnp.square(x).sum(-1, keepdims=True), sizes, mode)
        norms = safe_sqrt(windows(squares, sizes, (1, 1)).mean(-1))
    lengths, shape = jnp.asarray(norms), jax.lax.collapse(x[None], 0, -3).shape
    products = correlate(x, kernel / math.sqrt(math.prod(sizes)), mode)
    projections = products * safe_inverse(lengths)[..., None]
    if choice.dense_method(shape, kernel.shape) == "winograd" and not is_given:
        # A tile shares its rounding errors, which a faint patch's small norm would magnify.
        limit = jax.lax.broadcast_to_rank(1.001 * safe_norm(kernel, (0, 1, 2)), x.ndim)
        projections = projections.clip(-limit, limit)
    return lengths, projections


def homogeneous_cnn(
    images: ArrayLike,
    filters: Sequence[ArrayLike],
    head: ArrayLike,
    *,
    activation: Activation | Kappa,
    kappa: Kappa,
    strides: Sequence[int],
    grid: Grid = "start",
) -> jax.Array:
    """Returns f(x) = ⟨head, x_n⟩ for the CNN that lies in the space of `gram` with these settings.

    Each layer is a `homogeneous_conv` and a `pool`. The construction divides by the norms of the
    kernel's own patches, which do not depend on the filters, and cost as much as a pair in `gram`.
    """
    x = as_floats(images)
    layers = pairs.describe([np.shape(w)[0] for w in filters], strides, kappa, 1.0, grid)
    all_norms = jax.lax.map(functools.partial(pairs.patch_norms, layers=layers), x)
    for kernel, norms, stride in zip(filters, all_norms, strides, strict=True):
        x = pool(homogeneous_conv(x, kernel, activation, norms=norms), stride, grid=grid)
    return jnp.tensordot(x, jnp.asarray(head), 3, precision="highest")


def rkhs_norm_bound(
    filters: Sequence[ArrayLike], head: ArrayLike, *, activation: Activation | Kappa, kappa: Kappa
) -> float:
    """Bounds the norm of `homogeneous_cnn` (Bietti and Mairal's Proposition 14).

        ‖f‖² ≤ ‖head‖² C_σ²(‖W_n‖² C_σ²(… ‖W_2‖² C_σ²(‖W_1‖²_F) …))

    ‖W_k‖² sums the squared spectral norms of its taps. That form needs σ(0) = 0, so here each
    further channel of a layer adds C_σ²(0). The result may be infinite.
    """
    bound, constant = 1.0, c_sigma_squared(activation, kappa, 0)
    for depth, kernel in enumerate(np.asarray(kernel, np.float64) for kernel in filters):
        size = np.square(np.linalg.norm(kernel, 2, axis=(-2, -1)) if depth else kernel).sum()
        bound = c_sigma_squared(activation, kappa, size * bound) + (kernel.shape[-1] - 1) * constant
    return float(np.linalg.norm(np.ravel(np.asarray(head))) * math.sqrt(bound))
