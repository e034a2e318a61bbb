"""`method="auto"` against every plan that it could have picked."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gaussjax.bench.race import Settings, check_agreement, jitted_entrant, race
from gaussjax.ops import layer
from gaussjax.ops.basis import multi_indices
from gaussjax.ops.filters import gaussian_filter
from gaussjax.ops.plans import axis

# (input shape, output channels, border rule, stride)
_LAYERS = [
    ((128, 32, 32, 3), 64, "wrap", 1),
    ((128, 32, 32, 64), 64, "wrap", 1),
    ((128, 8, 8, 256), 256, "wrap", 1),
    ((128, 4, 4, 512), 512, "constant", 1),
    ((1, 7, 7, 512), 512, "constant", 1),
    ((1, 224, 224, 3), 64, "constant", 2),
    ((1, 224, 224, 32), 32, "reflect", 1),
    ((1, 512, 512, 16), 16, "constant", 1),
    ((8, 57, 43, 96), 96, "nearest", 1),
    ((16, 28, 28, 128), 256, "constant", 2),
    ((2, 33, 40, 40, 32), 32, "constant", 1),
    ((16, 1001, 128), 128, "constant", 1),
]
# (input shape, sigma)
_FILTERS = [
    ((1, 224, 224, 3), 1.0),
    ((8, 224, 224, 3), 5.0),
    ((1, 512, 512, 3), 3.0),
    ((1, 512, 512, 3), 20.0),
    ((4, 301, 477, 1), 1.5),
    ((1, 1999, 1501, 1), 12.0),
    ((1, 70, 97, 113, 1), 2.5),
    ((1, 1_000_003, 1), 40.0),
]


def plans(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times the forward pass of each plan."""
    rng = np.random.default_rng(0)
    for shape, features, mode, stride in (
        [((2, 9, 9, 2), 2, "wrap", 1)] if settings.tiny else _LAYERS
    ):
        ndim = len(shape) - 2
        weights = rng.standard_normal((len(multi_indices(2, ndim)), shape[-1], features), "f4")
        options: dict[str, Any] = {"sigma": 0.763, "ndim": ndim, "mode": mode, "strides": stride}
        case = f"gauss_conv, {'×'.join(map(str, shape))} to {features}, {mode}, stride {stride}"
        function = functools.partial(layer.gauss_conv, **options)
        yield _race(case, function, (rng.random(shape, "f4"), weights), layer.METHODS, settings)
    for shape, sigma in [((2, 9, 9, 2), 1.0)] if settings.tiny else _FILTERS:
        case = f"gaussian_filter, {'×'.join(map(str, shape))}, sigma {sigma:g}"
        function = functools.partial(gaussian_filter, sigma=sigma, axes=range(1, len(shape) - 1))
        yield _race(case, function, (rng.random(shape, "f4"),), axis.METHODS, settings)


def _race(
    case: str, function: Callable, args: tuple, methods: Sequence[str], settings: Settings
) -> dict[str, Any]:
    entrants = []
    for method in methods:
        try:
            entrants.append(
                jitted_entrant(method, functools.partial(function, method=method), *args)
            )
        except layer.InapplicableMethodError:
            continue
        check_agreement(method, entrants[-1].call(), entrants[0].call())
    return race(case, entrants, settings.rounds)
