"""Image files of any size, read as a model wants them and only when they are needed."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from gaussjax.ops.arguments import check_choice, per_axis, whole_number

Image.init()
# Pillow hands EPS to another program to run, and only recognises the others.
FORMATS = tuple(sorted(Image.OPEN.keys() - {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}))
_LIKELY_FIRST = tuple(sorted(FORMATS, key=lambda name: name not in ("JPEG", "PNG")))
MAX_SIDE, MAX_ASPECT, MAX_PIXELS = 8192, 100, 2**27


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """Resizes an image, keeping its shape, until it covers `size / crop_fraction`; then crops.

    Attributes:
        size: The height and width of the result.
        crop_fraction: The share of the resized image's shorter side that is kept.
        interpolation: `bicubic`, `bilinear`, `lanczos` or `nearest`, as in Pillow.
        channels: 3 for RGB, or 1 for grey.
    """

    size: tuple[int, int] = (224, 224)
    crop_fraction: float = 0.875
    interpolation: str = "bicubic"
    channels: int = 3

    def __post_init__(self) -> None:
        size = tuple(whole_number("size", n, minimum=1) for n in per_axis("size", self.size, 2))
        object.__setattr__(self, "size", size)
        kinds = ("bicubic", "bilinear", "lanczos", "nearest")
        check_choice("interpolation", self.interpolation, kinds)
        if not 0 < self.crop_fraction <= 1:
            raise ValueError(f"crop_fraction is {self.crop_fraction}; use a share up to 1.")

    def read(self, path: Path, margin: int = 0) -> np.ndarray:
        """Returns a file's pixels in [0, 1], upright, with `margin` more of them on each side."""
        try:
            with path.open("rb") as stream, Image.open(stream, formats=_LIKELY_FIRST) as file:
                if file.width * file.height > MAX_PIXELS:
                    raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
                upright, white = ImageOps.exif_transpose(file), _white(file)
                if white == 255:
                    image = _opaque(upright).convert("L" if self.channels == 1 else "RGB")
                else:  # Pillow's own conversion would clip deeper pixels
                    image = Image.fromarray(np.asarray(upright, np.float32))
                image = self._fit(image, margin)
        except Exception as error:  # each decoder has its own
            cause = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise ValueError(f"{path} cannot be read ({cause}); replace or remove it.") from error
        pixels = np.atleast_3d(np.asarray(image, np.float32) / white)
        return pixels if white == 255 else pixels.clip(0, 1).repeat(self.channels, 2)

    def _fit(self, image: Image.Image, margin: int) -> Image.Image:
        if max(image.size) > MAX_ASPECT * min(image.size):
            raise ValueError(f"one side is over {MAX_ASPECT} times the other")
        rows, columns = (side + 2 * margin for side in self.size)
        height, width = (
            max(math.floor(side / self.crop_fraction), side + 2 * margin) for side in self.size
        )
        if height * image.width >= width * image.height:
            width = height * image.width // image.height
        else:
            height = width * image.height // image.width
        image = image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        left, top = round((width - columns) / 2), round((height - rows) / 2)
        return image.crop((left, top, left + columns, top + rows))


def _white(image: Image.Image) -> int:
    """Returns the value of white. 32 bits have no fixed range, so a doubtful one is refused."""
    if image.mode not in ("I", "F"):
        return 65535 if image.mode.startswith("I;16") else 255
    pixels, white = np.asarray(image), 1 if image.mode == "F" else 65535
    is_dim = image.mode == "I" and image.format != "PPM" and pixels.max() <= 255
    if is_dim or not 0 <= pixels.min() <= pixels.max() <= white:
        raise ValueError(f"its pixels run from {pixels.min()} to {pixels.max()}, not 0 to {white}")
    return white


def _opaque(image: Image.Image) -> Image.Image:
    """Lays an image on white, as a viewer does. A black drawing on nothing would be all black."""
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


@dataclasses.dataclass(frozen=True)
class ImageFiles:
    """Stands for a float32 array of images, and reads the files that are indexed.

    A path is anything with the `open` method of `pathlib.Path`.
    """

    paths: Sequence[Any] = dataclasses.field(repr=False)
    preprocessing: Preprocessing
    margin: int = 0
    dtype = np.dtype(np.float32)
    ndim = 4

    def __post_init__(self) -> None:
        if max(self.shape[1:3]) > MAX_SIDE or self.shape[3] not in (1, 3):
            raise ValueError(
                f"Images of shape {self.shape[1:]} were asked for; use at most {MAX_SIDE} pixels a "
                "side, and 1 or 3 channels."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        size = (side + 2 * self.margin for side in self.preprocessing.size)
        return (len(self.paths), *size, self.preprocessing.channels)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: int | slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, int | np.integer):
            return self.preprocessing.read(self.paths[rows], self.margin)
        chosen = range(len(self))[rows] if isinstance(rows, slice) else np.arange(len(self))[rows]
        return np.array([self[row] for row in chosen], self.dtype).reshape(-1, *self.shape[1:])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
