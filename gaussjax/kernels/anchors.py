"""Choosing a layer's anchors without labels."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gaussjax.ops.arguments import as_floats, whole_number, working_dtype
from gaussjax.ops.dense import with_margins
from gaussjax.ops.norms import unit


@functools.partial(jax.jit, static_argnames=("size", "count"))
def random_patches(key: jax.Array, maps: ArrayLike, *, size: int, count: int) -> jax.Array:
    """Draws `(count, size · size · channels)` patches from anywhere within any of the maps."""
    maps = jax.lax.collapse(as_floats(maps)[None], 0, -3)
    if size > min(maps.shape[1:3]):
        maps = with_margins(maps, (size, size), "constant")
    limits = jnp.array([[len(maps), maps.shape[1] - size + 1, maps.shape[2] - size + 1]])

    def cut(corner: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice(maps, (*corner, 0), (1, size, size, maps.shape[3])).ravel()

    return jax.vmap(cut)(jax.random.randint(key, (count, 3), 0, limits))


@functools.partial(jax.jit, static_argnames=("count", "rounds"))
def spherical_kmeans(
    key: jax.Array, patches: ArrayLike, count: int, *, rounds: int = 30
) -> jax.Array:
    """Returns `(count, size)` unit centres for the directions of `(n, size)` patches.

    Blank patches are ignored. An empty cluster takes one of the worst-fitted patches. It stops
    after `rounds`, or once the mean cosine rises by under 1e-6.
    """
    points = unit(as_floats(patches).astype(working_dtype(jnp.result_type(patches))))
    if points.ndim != 2 or len(points) < whole_number("count", count, minimum=1):
        raise ValueError(f"The patches have shape {points.shape}; use (n, size), with n ≥ {count}.")
    live = points.any(1)

    def improve(state: tuple) -> tuple:
        done, centres, fit, _ = state
        cosines = points @ centres.T
        nearest = cosines.argmax(1)
        best = jnp.take_along_axis(cosines, nearest[:, None], 1)[:, 0]
        sums = jax.ops.segment_sum(points, nearest, count)
        empty = ~sums.any(1)
        _, worst = jax.lax.top_k(jnp.where(live, -best, -2), count)
        centres = jnp.where(empty[:, None], points[worst[empty.cumsum() - 1]], unit(sums))
        return done + 1, centres, best.mean(), fit

    def unsettled(state: tuple) -> jax.Array:
        return (state[0] < rounds) & (state[2] - state[3] > 1e-6)

    _, first = jax.lax.top_k(jax.random.uniform(key, live.shape) + live, count)
    start: tuple = 0, points[first], *jnp.array([-2, -3], points.dtype)
    return jax.lax.while_loop(unsettled, improve, start)[1]
