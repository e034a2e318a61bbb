"""The paper's measure of shift sensitivity."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.audit import checks
from gaussjax.audit.batches import batch_spec, padded, passes
from gaussjax.audit.compiling import Predict, compile_pass
from gaussjax.audit.result import ShiftSensitivity
from gaussjax.ops.warps import fourier_shift, shift

SHIFTS = np.array([offset for offset in itertools.product((-1, 0, 1), repeat=2) if any(offset)])
_VIEWS = np.vstack([(0, 0), SHIFTS])


def shift_sensitivity(
    predict: Predict,
    images: Any,
    labels: ArrayLike | None = None,
    *,
    distance: float = 1,
    batch_size: int | None = None,
) -> ShiftSensitivity:
    """Measures how often a one-pixel shift changes a classifier's answer.

    Each image is compared with its 8 shifts, whose gaps are filled from the nearest pixel.
    Products run at full precision, since rounding alone can flip a near tie.

    Args:
        predict: Maps a batch of images to `(batch, classes)` logits: a JAX function, or an NNX
            module, which is run in evaluation mode and left untouched.
        images: `(count, height, width, channels)`, in whatever form `predict` takes.
        labels: The true classes, `(count,)`, if the error rate is wanted.
        distance: The length of the shifts along each axis, in pixels. A fraction is made by
            `fourier_shift`, and needs floating-point images.
        batch_size: Images in each pass, which holds 9 versions of each. The results do not depend
            on it. By default it follows the image size.

    Raises:
        ValueError: If a logit is not a number, or one image's logits depend on the others in its
            batch, as they do in training mode.

    >>> images = np.random.default_rng(0).random((20, 8, 8, 3))
    >>> shift_sensitivity(lambda x: x.max(axis=(1, 2)) * 0, images).delta1
    0.0
    """
    images = checks.checked_images(images)
    distance = _checked_distance(distance, images)
    truth = checks.checked_labels(labels, len(images))
    spec = batch_spec(images, batch_size, views=len(SHIFTS))
    size, classes = spec.shape[0], np.empty((len(images), len(_VIEWS)), np.int32)
    with jax.default_matmul_precision("highest"):
        run = compile_pass(_Views(distance), predict, spec)
        starts = range(0, len(images), size)
        for start, logits in passes(lambda i: run(padded(images, i, size, spec.dtype)), starts):
            logits = logits[: len(images) - start]
            checks.check_finite(logits, start)
            if start == 0:
                checks.check_independent(run, np.asarray(images[0], spec.dtype), logits[0], size)
                checks.check_label_range(truth, logits.shape[-1])
            classes[start : start + size] = logits.argmax(-1)
    return ShiftSensitivity(SHIFTS * distance, classes[:, 0], classes[:, 1:], truth)


@dataclasses.dataclass(frozen=True)
class _Views:
    """Scores each image and its shifts. Equal instances share a compiled program."""

    distance: float

    def __call__(self, predict: Predict, batch: jax.Array) -> jax.Array:
        move: Callable = shift if isinstance(self.distance, int) else fourier_shift
        views = jax.vmap(move, in_axes=(None, 0), out_axes=1)(batch, _VIEWS * self.distance)
        flat = jax.lax.collapse(views, 0, 2)  # one large batch runs faster than nine small ones
        logits = predict(flat)
        checks.check_logits_shape(logits, len(flat))
        return logits.astype(jnp.result_type(logits, jnp.float32)).reshape(*views.shape[:2], -1)


def _checked_distance(distance: float, images: Any) -> float:
    """Returns the distance, as an `int` if it is whole."""
    if not 0 < distance < math.inf:
        raise ValueError(f"distance is {distance}; use a positive number of pixels.")
    if float(distance).is_integer():
        return int(distance)
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ValueError(f"The images are {images.dtype}; a shift of {distance} needs floats.")
    return float(distance)
