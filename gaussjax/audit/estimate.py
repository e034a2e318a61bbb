"""Rates, with 95% intervals."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959963984540054


class Estimate(NamedTuple):
    """A rate and its 95% interval, as fractions."""

    value: float
    low: float
    high: float

    @classmethod
    def over_images(cls, per_image: ArrayLike) -> Self:
        """Averages one rate in [0, 1] for each image, with Wilson's interval.

        The shifts of one image are not independent, so the sample size is that of the coin flips
        whose mean would vary as much. For rates of 0 or 1 it is the number of images.
        """
        rates = np.asarray(per_image, np.float64)
        mean, variance = float(rates.mean()), float(rates.var())
        size = len(rates) * (mean * (1 - mean) / variance if np.ptp(rates) > 0 else 1)
        pull = _Z**2 / size
        centre = (mean + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
        low, high = max(centre - reach, 0.0), min(centre + reach, 1.0)
        return cls(mean, min(low, mean), max(high, mean))

    @classmethod
    def of_mean(cls, per_image: ArrayLike, lowest: float = -math.inf) -> Self:
        """Averages any number for each image, with the normal interval."""
        values = np.asarray(per_image, np.float64)
        mean = float(values.mean())
        reach = _Z * float(values.std()) / math.sqrt(max(len(values) - 1, 1))
        return cls(mean, max(mean - reach, lowest), mean + reach)

    @classmethod
    def of_difference(cls, per_image: ArrayLike) -> Self:
        """Averages one difference of rates for each image.

        Half an image at each extreme joins the sample, as in Agresti and Min's interval, so that
        a few images that happen to agree do not claim certainty.
        """
        values = np.asarray(per_image, np.float64)
        size, mean = len(values) + 2, float(values.mean())
        centre = float(values.sum()) / size
        reach = _Z * math.sqrt(((float(values @ values) + 1) / size - centre**2) / size)
        return cls(mean, max(min(centre - reach, mean), -1.0), min(max(centre + reach, mean), 1.0))

    def __str__(self) -> str:
        return f"{self.value:.2%} ({100 * self.low:.2f}–{100 * self.high:.2f})"
