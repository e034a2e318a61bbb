"""The tests of an audit. Each is a sweep: one kind of perturbation, at several sizes."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gaussjax.ops.arguments import check_choice, whole_number
from gaussjax.ops.attacks import Norm
from gaussjax.ops.borders import Mode, check_mode
from gaussjax.ops.deformations import field_norms, random_field, similarity_field, warp
from gaussjax.ops.warps import crop, fourier_shift, shift

MAX_RADIUS = 64
_COMPASS = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Sweep:
    """Several views of each image, to compare with a reference view.

    Attributes:
        name: What to call it in reports.
        protocol: What is compared, in words.
        unit: What `sizes` measure.
        parameters: One row for each view.
        sizes: How large each view's perturbation is. Views of one size are reported together.
        move: `(key, image, row, size) -> (view, [‖τ‖∞, ‖∇τ‖∞])`, where `size` is the height and
            width that the model takes. `None` for an attack.
        reference: The row that makes the reference view, if that is not the image itself.
        margin: If positive, `move` gets an image with this many more pixels on each side.
        attack: The options of `pgd`, whose radius is in `parameters`.
    """

    name: str
    protocol: str
    unit: str
    parameters: np.ndarray
    sizes: np.ndarray
    move: Callable[..., tuple[jax.Array, jax.Array]] | None = None
    reference: np.ndarray | None = None
    margin: int = 0
    attack: tuple[tuple[str, Any], ...] = ()

    @property
    def offsets(self) -> np.ndarray | None:
        """The `(down, right)` offset of each view, if the views are fixed translations."""
        return self.parameters if self.parameters.shape[1:] == (2,) else None


def shifts(radius: int = 2, mode: Mode = "nearest") -> Sweep:
    """Every whole-pixel shift up to `radius`. With the defaults, size 1 gives Δ1 and Δ2."""
    check_mode(mode)
    protocol = f"the original against every shift of up to {radius} px, {mode} fill"
    return _translations("shift", protocol, _square(radius), _mover(shift, mode))


def subpixel(distances: Sequence[float] = (0.25, 0.5), interpolation: str = "fourier") -> Sweep:
    """Shifts by fractions of a pixel. `bilinear` blurs too, and `fourier` does not."""
    check_choice("interpolation", interpolation, ("fourier", "bilinear"))
    offsets = np.concatenate([distance * _COMPASS for distance in _sizes(distances)])
    name, move = ("subpixel", fourier_shift) if interpolation == "fourier" else ("bilinear", warp)
    protocol = f"the original against shifts along each axis, {interpolation} interpolation"
    return _translations(name, protocol, offsets, _mover(move, "reflect"))


def crops(radius: int = 2) -> Sweep:
    """True shifts: windows of a larger image, so that no pixel is made up."""
    protocol = f"the central crop of a larger image against every crop up to {radius} px away"
    sweep = _translations("crop", protocol, _square(radius), _crop)
    return dataclasses.replace(sweep, reference=np.zeros(2, int), margin=radius)


def scalings(changes: Sequence[float] = (0.05, 0.1)) -> Sweep:
    """Enlarges by 1 + each change, and shrinks by its inverse."""
    sizes = np.repeat(_sizes(changes), 2)
    factors = (1 + sizes) ** np.resize([1, -1], len(sizes))
    protocol = "the original against scalings up and down about the centre, bilinear, nearest fill"
    return _warps("scale", protocol, "relative change", factors, sizes, _scale)


def rotations(degrees: Sequence[float] = (2, 5, 10)) -> Sweep:
    """Turns both ways by each angle."""
    sizes = np.repeat(_sizes(degrees), 2)
    angles = sizes * np.resize([1, -1], len(sizes))
    protocol = "the original against turns both ways about the centre, bilinear, nearest fill"
    return _warps("rotate", protocol, "degrees", angles, sizes, _rotate)


def deformations(gradients: Sequence[float] = (0.1, 0.2, 0.4), draws: int = 2) -> Sweep:
    """Smooth random deformations, drawn afresh for each image, with these values of ‖∇τ‖∞."""
    sizes = np.repeat(_sizes(gradients), whole_number("draws", draws, minimum=1))
    protocol = "the original against smooth random deformations, bilinear, nearest fill"
    return _warps("deform", protocol, "‖∇τ‖∞", sizes, sizes, _deform)


def attacks(norm: Norm = "l2", epsilons: Sequence[float] | None = None, steps: int = 20) -> Sweep:
    """`pgd` against the model's own answers, on pixels in [0, 1]."""
    check_choice("norm", norm, ("l2", "linf"))
    usual = (0.1, 0.5) if norm == "l2" else (1 / 255, 4 / 255)
    sizes = _sizes(usual if epsilons is None else epsilons)
    return Sweep(
        name=f"pgd-{norm}",
        protocol=f"the original against {steps} steps of {norm} PGD, within the pixel range",
        unit="ε",
        parameters=sizes,
        sizes=sizes,
        attack=(("norm", norm), ("steps", whole_number("steps", steps, minimum=1))),
    )


def random_pairs(name: str, low: int, high: int, mode: Mode | None, draws: int = 4) -> Sweep:
    """One random shift against several others. Without a `mode` they are crops."""
    kind = "crops of a larger image" if mode is None else f"shifts with {mode} fill"
    limits = np.array([low, high, 0])  # three numbers, so as not to pass for an offset
    return Sweep(
        name=name,
        protocol=f"agreement between random {kind}, offsets {low} to {high}",
        unit="px",
        parameters=np.tile(limits, (draws, 1)),
        sizes=np.full(draws, high - low),
        move=_randomised(_crop if mode is None else _mover(shift, mode)),
        reference=limits,
        margin=max(-low, high) if mode is None else 0,
    )


def circular_grid(name: str, radius: int, steps_per_pixel: int) -> Sweep:
    """Every circular shift on a grid, reported as one size: see the worst-case accuracy."""
    offsets = _square(radius * steps_per_pixel) / steps_per_pixel
    protocol = f"every circular shift of up to {radius} px, in steps of {1 / steps_per_pixel:g}"
    sweep = _translations(name, protocol, offsets, _mover(fourier_shift, "wrap"))
    return dataclasses.replace(sweep, sizes=np.full(len(offsets), radius))


def _square(radius: int) -> np.ndarray:
    if whole_number("radius", radius, minimum=1) > MAX_RADIUS:
        raise ValueError(f"radius is {radius}; use at most {MAX_RADIUS}.")
    steps = range(-radius, radius + 1)
    return np.array([offset for offset in itertools.product(steps, steps) if any(offset)])


def _sizes(values: Sequence[float]) -> np.ndarray:
    sizes = np.asarray(values, float)
    if sizes.ndim != 1 or not sizes.size or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"The sizes are {values}; use a list of positive numbers.")
    return sizes


def _translations(name: str, protocol: str, offsets: np.ndarray, move: Callable) -> Sweep:
    return _warps(name, protocol, "px", offsets, np.abs(offsets).max(1), move)


def _warps(
    name: str, protocol: str, unit: str, parameters: np.ndarray, sizes: np.ndarray, move: Callable
) -> Sweep:
    return Sweep(
        name=name, protocol=protocol, unit=unit, parameters=parameters, sizes=sizes, move=move
    )


def _translation_norms(offset: jax.Array) -> jax.Array:
    return jnp.stack([jnp.linalg.norm(offset), 0.0])


@functools.cache  # an equal sweep then reuses the compiled program
def _mover(function: Callable, mode: Mode) -> Callable:
    return lambda _, x, offset, size: (function(x, offset, mode=mode), _translation_norms(offset))


@functools.cache
def _randomised(move: Callable) -> Callable:
    def draw(key: jax.Array, image: jax.Array, limits: jax.Array, size: tuple[int, int]) -> tuple:
        return move(key, image, jax.random.randint(key, (2,), limits[0], limits[1] + 1), size)

    return draw


def _crop(_: jax.Array, image: jax.Array, offset: jax.Array, size: tuple[int, int]) -> tuple:
    return crop(image, size, offset), _translation_norms(offset)


def _along(image: jax.Array, field: jax.Array) -> tuple:
    return warp(image, field), field_norms(field)


def _scale(_: jax.Array, image: jax.Array, factor: jax.Array, size: tuple[int, int]) -> tuple:
    return _along(image, similarity_field(size, scale=factor))


def _rotate(_: jax.Array, image: jax.Array, angle: jax.Array, size: tuple[int, int]) -> tuple:
    return _along(image, similarity_field(size, degrees=angle))


def _deform(key: jax.Array, image: jax.Array, gradient: jax.Array, size: tuple[int, int]) -> tuple:
    return _along(image, random_field(key, size, gradient))
