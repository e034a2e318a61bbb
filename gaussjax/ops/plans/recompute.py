"""Trading a little time for memory in the backward pass."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax


def recomputing(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """Returns `function`, with gradients that keep only its arguments until the backward pass."""

    def fenced(*args: Any) -> jax.Array:
        # XLA's CPU compiler undoes a plain checkpoint, but it never looks across a branch.
        taken = jax.checkpoint(function, prevent_cse=False)
        always = lax.optimization_barrier(True)
        return lax.cond(always, taken, lambda *args: lax.stop_gradient(function(*args)), *args)

    # The fence also stops fusion, so a call that is not differentiated goes without.
    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(lambda primals, tangents: jax.jvp(fenced, primals, tangents))
    return wrapped
