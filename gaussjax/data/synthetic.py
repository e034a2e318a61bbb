"""A generated image set that needs no download: ten glyphs, in clutter.

Place, size, tilt, slant, stroke width and colours are drawn at random. Strokes range from a sharp
pixel to a few, so neither smooth nor sharp filters are favoured, and nothing is tied to the grid.
"""

import numpy as np

from gaussjax.data.dataset import Dataset

SIZES = {"train": 6400, "test": 1000}
_SIDE = 24
_CHUNK = 200

# Each glyph joins four pairs of keys on a 3×3 keypad. Many differ in a single stroke.
_GLYPHS = np.array(
    [
        [(0, 2), (2, 8), (8, 6), (6, 0)],
        [(0, 2), (0, 6), (6, 8), (3, 5)],
        [(0, 2), (0, 6), (3, 5), (3, 4)],
        [(0, 6), (2, 8), (3, 5), (3, 4)],
        [(0, 6), (2, 8), (0, 8), (0, 4)],
        [(0, 2), (2, 6), (6, 8), (6, 7)],
        [(0, 2), (2, 6), (6, 8), (0, 8)],
        [(0, 6), (3, 2), (3, 8), (0, 3)],
        [(6, 1), (1, 8), (6, 8), (6, 7)],
        [(0, 6), (0, 2), (2, 5), (5, 3)],
    ]
)
_KEYS = np.array([complex(column, row) for row in (-1, 0, 1) for column in (-1, 0, 1)])


def load(split: str, limit: int | None) -> Dataset:
    """Generates a split. Each image is the same on every call, whatever the limit."""
    count = min(SIZES[split], limit or SIZES[split])
    seeds = [[list(SIZES).index(split), start] for start in range(0, count, _CHUNK)]
    pixels, labels = zip(*(_chunk(np.random.default_rng(seed)) for seed in seeds), strict=True)
    classes = [f"glyph {number}" for number in range(len(_GLYPHS))]
    return Dataset.from_bytes(
        "synthetic glyphs", np.concatenate(pixels), np.concatenate(labels), classes
    )


def _chunk(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    def uniform(low: float, high: float, *shape: int) -> np.ndarray:
        return rng.uniform(low, high, (_CHUNK, *shape))

    def points(low: float, high: float, *shape: int) -> np.ndarray:
        return uniform(low, high, *shape) + 1j * uniform(low, high, *shape)

    labels = rng.permutation(np.arange(_CHUNK) % len(_GLYPHS))
    keys = _KEYS + points(-0.2, 0.2, 9)
    keys = keys + uniform(-0.25, 0.25, 1) * keys.imag
    keys = keys * uniform(3, 6.5, 1) * np.exp(1j * uniform(-0.45, 0.45, 1))
    keys = keys + points(0.32 * _SIDE, 0.64 * _SIDE, 1)
    glyph = keys[np.arange(_CHUNK)[:, None, None], _GLYPHS[labels]]
    clutter = points(0, _SIDE, 3, 1) + points(-4, 4, 3, 2)

    corners = uniform(0.3, 0.7, 2, 2, 3)
    ramp = np.linspace([1, 0], [0, 1], _SIDE)
    canvas = np.einsum("yi,xj,nijc->nyxc", ramp, ramp, corners)
    for strokes in (clutter, glyph):
        colour = 0.5 + rng.choice([-1, 1], (_CHUNK, 1, 1, 1)) * uniform(0.15, 0.5, 1, 1, 3)
        canvas += _ink(strokes, uniform(0.4, 1.0, 1, 1))[..., None] * (colour - canvas)
    canvas += uniform(0.01, 0.06, 1, 1, 1) * rng.standard_normal(canvas.shape)
    return np.rint(255 * canvas.clip(0, 1)).astype(np.uint8), labels


def _ink(strokes: np.ndarray, half_width: np.ndarray) -> np.ndarray:
    """Returns how much of each pixel the `(images, strokes, 2)` segments cover."""
    pixels = np.arange(_SIDE) + 1j * np.arange(_SIDE)[:, None]
    start, end = strokes[..., 0, None, None], strokes[..., 1, None, None]
    along = ((pixels - start) / (end - start)).real.clip(0, 1)
    distance = abs(pixels - start - along * (end - start)).min(axis=1)
    return (half_width + 0.5 - distance).clip(0, 1)
