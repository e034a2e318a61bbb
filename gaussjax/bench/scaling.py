"""How the cost grows with the input, and what a gradient or a call without `jit` costs."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax.bench.race import Entrant, Settings, jitted_entrant, race
from gaussjax.nn import GaussConv
from gaussjax.ops.filters import gaussian_filter
from gaussjax.ops.layer import gauss_conv

_CHANNELS = 32


def scaling(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times a call per million values, then one with ten times the length on the first axis."""
    side = 8 if settings.tiny else 128
    module = GaussConv(_CHANNELS, _CHANNELS, use_bias=False, rngs=nnx.Rngs(0))
    layer = functools.partial(gauss_conv, weights=module.kernel[...], sigma=module.sigma)
    cases: dict[str, tuple[Callable, tuple[int, ...]]] = {
        "gaussian_filter, sigma 2": (functools.partial(gaussian_filter, sigma=2), (8 * side,) * 2),
        "gaussian_filter, sigma 16": (
            functools.partial(gaussian_filter, sigma=16),
            (8 * side,) * 2,
        ),
        "gaussian_filter, sigma 64": (functools.partial(gaussian_filter, sigma=64), (side**3,)),
        "gauss_conv": (layer, (side, side, _CHANNELS)),
        "GaussConv": (module.__call__, (side, side, _CHANNELS)),
    }
    rng = np.random.default_rng(0)
    for name, (function, shape) in cases.items():
        usual, large = (rng.random((n * shape[0], *shape[1:]), "f4") for n in (1, 10))
        millions = math.prod(shape) / 1e6
        entrants = [
            jitted_entrant("usual size", function, usual, items=millions),
            jitted_entrant("ten times the size", function, large, items=10 * millions),
            jitted_entrant(
                "its gradient", functools.partial(_pull, function), usual, items=millions
            ),
            Entrant("without jit", functools.partial(function, jax.device_put(usual)), millions),
        ]
        case = f"{name}, {'×'.join(map(str, shape))}, per million values"
        yield race(case, entrants, settings.rounds)


def _pull(function: Callable, x: jax.Array) -> jax.Array:
    """Runs only the backward pass, as every function here is linear and keeps its shape."""
    return jax.vjp(function, x)[1](x)[0]
