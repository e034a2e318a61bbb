"""Checks on what users pass to the pure functions."""

import operator
from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike
from numpy.lib.array_utils import normalize_axis_tuple

Axes = int | Sequence[int] | None


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuses a value that is not one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; use one of {', '.join(choices)}.")


def whole_number(name: str, value: Any, *, minimum: int) -> int:
    """Returns `value` as a Python int, or says why it cannot be one."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; use a static whole number.") from None
    if number < minimum:
        raise ValueError(f"{name} is {number}; use {minimum} or more.")
    return number


def per_axis(name: str, value: Any, count: int) -> tuple[Any, ...]:
    """Repeats a single value for each axis, or checks that there is one for each."""
    if not isinstance(value, list | tuple) and np.ndim(value) == 0:
        return (value,) * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} values for {count} axes; give 1 or {count}.")
    return tuple(value)


def strides_per_axis(strides: int | Sequence[int], count: int) -> tuple[int, ...]:
    """Returns one positive stride for each axis."""
    return tuple(whole_number("stride", s, minimum=1) for s in per_axis("strides", strides, count))


def resolve_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Returns distinct non-negative axes; `None` means all of them."""
    return normalize_axis_tuple(range(ndim) if axes is None else axes, ndim, "axes")


def spatial_axes(x: jax.Array, ndim: int) -> tuple[int, ...]:
    """Returns the `ndim` axes that precede the channels."""
    if x.ndim <= ndim:
        raise ValueError(
            f"The input has shape {x.shape}; it needs {ndim} spatial axes, then channels."
        )
    return tuple(range(x.ndim - 1 - ndim, x.ndim - 1))


def as_floats(x: ArrayLike) -> jax.Array:
    """Converts to a real floating array. Integers become floats, with their values kept."""
    x = jnp.asarray(x)
    if jnp.issubdtype(x.dtype, jnp.complexfloating):
        raise ValueError(f"The input is {x.dtype}; filter its real and imaginary parts apart.")
    return x if jnp.issubdtype(x.dtype, jnp.floating) else x.astype(jnp.float32)


def working_dtype(dtype: DTypeLike) -> np.dtype:
    """Returns the type to accumulate in: 16-bit floats lose too much over a long filter."""
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)
