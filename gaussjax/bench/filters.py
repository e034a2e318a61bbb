"""`gaussian_filter` against SciPy, OpenCV and dm_pix."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from scipy import ndimage

from gaussjax.bench.race import Entrant, Settings, check_agreement, installed, jitted_entrant, race
from gaussjax.ops.filters import gaussian_filter
from gaussjax.ops.taps import gaussian_taps

# (dimensions, side, channels); a batch axis brings each case to at least 2 ** 20 values.
_SHAPES = [
    *[(1, 32, 1), (1, 512, 64), (1, 4096, 1), (1, 4096, 3)],
    *[(2, 32, 1), (2, 32, 3), (2, 32, 64), (2, 224, 3), (2, 128, 16), (2, 256, 64)],
    *[(2, 1024, 1), (2, 1024, 3), (2, 4096, 1)],
    *[(3, 32, 1), (3, 32, 64), (3, 128, 1), (3, 64, 8)],
]
_SIGMAS = (0.5, 2.0, 8.0, 32.0)
_DM_PIX_WORK = 2**28  # values times taps; beyond this, one of its calls is too slow to repeat


def filters(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times each shape at each sigma: at order 0 in 2-D, and otherwise at 0, 1 and 2 in turn."""
    if settings.tiny:
        yield _case((2, 16, 16, 3), 1.0, 0, settings)
        return
    orders = itertools.cycle(range(3))
    for (ndim, side, channels), sigma in itertools.product(_SHAPES, _SIGMAS):
        shape = (-(-(2**20) // (side**ndim * channels)), *[side] * ndim, channels)
        yield _case(shape, sigma, 0 if ndim == 2 else next(orders), settings)
        if ndim == 2 and side == 224:
            yield _case(shape, sigma, 1 + next(orders) % 2, settings)


def _case(shape: tuple[int, ...], sigma: float, order: int, settings: Settings) -> dict[str, Any]:
    x = np.random.default_rng(0).random(shape, np.float32)
    axes, radius = tuple(range(1, len(shape) - 1)), int(4 * sigma + 0.5)
    options: dict[str, Any] = {"sigma": sigma, "order": order, "axes": axes}
    ours: Callable[..., jax.Array] = functools.partial(gaussian_filter, **options)
    entrants = [
        jitted_entrant("gaussjax", ours, x),
        Entrant("gaussjax without jit", functools.partial(ours, jax.device_put(x))),
        Entrant("SciPy", functools.partial(ndimage.gaussian_filter, x, **options)),
    ]
    is_blur = len(axes) == 2 and order == 0
    if is_blur and installed("cv2"):
        entrants.append(_opencv(x, sigma, radius))
    scale = float(np.abs(gaussian_taps(sigma, order=order, radius=radius)).sum()) ** len(axes)
    expected = entrants[0].call()
    for entrant in entrants[1:]:
        check_agreement(entrant.name, entrant.call(), expected, scale)

    if is_blur and installed("dm_pix") and math.prod(shape) * 2 * radius <= _DM_PIX_WORK:
        import dm_pix

        blur = functools.partial(dm_pix.gaussian_blur, sigma=sigma, kernel_size=2 * radius + 1)
        entrants.append(jitted_entrant("dm_pix", blur, x))
        check_agreement("dm_pix", entrants[-1].call(), ours(x, mode="constant"))  # its only border
    case = f"gaussian_filter, {'×'.join(map(str, shape))}, sigma {sigma:g}, order {order}"
    return race(case, entrants, settings.rounds)


def _opencv(x: np.ndarray, sigma: float, radius: int) -> Entrant:
    import cv2

    output, size = np.empty_like(x), (2 * radius + 1,) * 2

    def call() -> np.ndarray:
        for image, target in zip(x, output, strict=True):
            cv2.GaussianBlur(image, size, sigma, dst=target, borderType=cv2.BORDER_REFLECT)
        return output

    return Entrant("OpenCV", call)
