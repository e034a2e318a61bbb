"""The five border rules, with SciPy's names and meanings."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gaussjax.ops.arguments import check_choice

Mode = Literal["constant", "nearest", "reflect", "mirror", "wrap"]


def check_mode(mode: object) -> None:
    """Refuses an unknown border rule."""
    check_choice("mode", mode, get_args(Mode))


def period(size: int, mode: Mode) -> int | None:
    """Returns the period of the extended signal, if it has one."""
    return {"wrap": size, "reflect": 2 * size, "mirror": max(2 * size - 2, 1)}.get(mode)


def source_indices[Positions: (np.ndarray, jax.Array)](
    positions: Positions, size: int, mode: Mode
) -> Positions:
    """Maps positions on the extended axis to the samples that they copy.

    With `constant`, a position outside copies nothing and maps to -1 or `size`.

    >>> source_indices(np.arange(-2, 5), 3, "reflect").tolist()
    [1, 0, 0, 1, 2, 2, 1]
    """
    repeat = period(size, mode)
    if repeat is None:
        return positions.clip(0, size - 1) if mode == "nearest" else positions.clip(-1, size)
    phase = positions % repeat
    if mode == "wrap":
        return phase
    fold = repeat - 1 if mode == "reflect" else repeat
    return (fold - abs(2 * phase - fold)) // 2


def sample[Positions: (np.ndarray, jax.Array)](
    x: jax.Array, positions: Positions, axis: int, mode: Mode
) -> jax.Array:
    """Reads the extended signal at integer positions along one axis."""
    indices = source_indices(positions, x.shape[axis], mode)
    return (
        jnp.asarray(x)
        .at[(slice(None),) * axis + (indices,)]
        .get(
            mode="fill" if mode == "constant" else "promise_in_bounds",
            fill_value=0,
            wrap_negative_indices=False,
        )
    )


def extend(x: jax.Array, axis: int, before: int, after: int, mode: Mode) -> jax.Array:
    """Extends one axis by the border rule, by any amount. A negative amount crops."""
    if mode != "constant" and max(before, after) > 0:
        size = x.shape[axis]
        head = sample(x, np.arange(-before, 0), axis, mode)
        tail = sample(x, np.arange(size, size + after), axis, mode)
        x = jnp.concatenate([head, x, tail], axis)
        before, after = min(before, 0), min(after, 0)
    widths = [(before, after, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, jnp.zeros((), x.dtype), widths)


def margins(size: int) -> tuple[int, int]:
    """Returns how far a window reaches before and after its position."""
    return (size - 1) // 2, size // 2
