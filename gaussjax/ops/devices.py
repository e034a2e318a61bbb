"""Sharing a batch among all devices, of all hosts. With one device, nothing here does anything.

Weights and results are copied whole to each device, so every host can read them.
"""

from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


def _sharding(*axes: str) -> NamedSharding:
    mesh = Mesh(np.array(jax.devices()), ("batch",), axis_types=(AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec(*axes))


def _placed(value: Any, sharding: NamedSharding) -> jax.Array:
    value = np.asarray(value)
    return jax.make_array_from_callback(value.shape, sharding, value.__getitem__)


def copy_to_all(tree: Any) -> Any:
    """Copies each array to every device, unless it is on several already."""
    if jax.device_count() == 1:
        return tree

    def copy(value: Any) -> Any:
        is_placed = isinstance(value, jax.Array) and len(value.sharding.device_set) > 1
        if is_placed or not jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            return value if is_placed else _placed(value, _sharding())
        return jax.random.wrap_key_data(
            copy(jax.random.key_data(value)), impl=jax.random.key_impl(value)
        )

    return jax.tree.map(copy, tree)


def deal(batch: Any) -> Any:
    """Sends each device its rows of a host batch. If they do not divide evenly, it sends all."""
    if jax.device_count() == 1:
        return batch
    even = len(jax.tree.leaves(batch)[0]) % jax.device_count() == 0
    return jax.tree.map(lambda a: _placed(a, _sharding("batch") if even else _sharding()), batch)


def split(batch: Any) -> Any:
    """Under `jit`, shares the rows among the devices, or among as many as divide them."""
    if jax.device_count() == 1:
        return batch
    constrain = jax.lax.with_sharding_constraint
    return jax.tree.map(lambda a: constrain(a, _sharding("batch")) if np.ndim(a) else a, batch)


def everywhere() -> NamedSharding | None:
    """Returns, for `jax.jit`, the sharding that gives every device the whole of an array."""
    return _sharding() if jax.device_count() > 1 else None
