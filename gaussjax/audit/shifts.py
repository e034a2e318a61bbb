"""The paper's measure of shift sensitivity."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.audit.compiling import Predict, compile_pass
from gaussjax.audit.result import ShiftSensitivity
from gaussjax.ops.arguments import whole_number
from gaussjax.ops.warps import fourier_shift, shift

SHIFTS = np.array([offset for offset in itertools.product((-1, 0, 1), repeat=2) if any(offset)])
_VIEWS = np.vstack([(0, 0), SHIFTS])


def shift_sensitivity(
    predict: Predict,
    images: ArrayLike,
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
    images = images if isinstance(images, np.ndarray | jax.Array) else np.asarray(images)
    if images.ndim != 4 or images.size == 0:
        raise ValueError(
            f"The images have shape {images.shape}; use (count, height, width, channels), "
            "with at least one image."
        )
    distance = _checked_distance(distance, images)
    truth = None if labels is None else _checked_labels(labels, len(images))
    if batch_size is None:
        pixels = 2**14 if jax.default_backend() == "cpu" else 2**17
        batch_size = max(pixels // (images.shape[1] * images.shape[2]), 1)
        batch_size = min(batch_size, 128)
    # The check for batch dependence needs company for the image that it watches.
    batch_size = max(whole_number("batch_size", batch_size, minimum=1), 2)

    dtype = jax.dtypes.canonicalize_dtype(images.dtype)
    spec = jax.ShapeDtypeStruct((batch_size, *images.shape[1:]), dtype)
    classes = np.empty((len(images), len(_VIEWS)), np.int32)
    with jax.default_matmul_precision("highest"):
        run = compile_pass(_Views(distance), predict, spec)
        for start, logits in _passes(run, images, spec):
            _check_finite(logits, start)
            if start == 0:
                _check_independent(run, np.asarray(images[0], dtype), logits[0], spec)
                _check_label_range(truth, logits.shape[-1])
            classes[start : start + len(logits)] = logits.argmax(-1)
    return ShiftSensitivity(SHIFTS * distance, classes[:, 0], classes[:, 1:], truth)


@dataclasses.dataclass(frozen=True)
class _Views:
    """Scores each image and its shifts. Equal instances share a compiled program."""

    distance: float

    def __call__(self, predict: Predict, batch: jax.Array) -> jax.Array:
        move: Callable = shift if isinstance(self.distance, int) else fourier_shift
        views = jax.vmap(move, in_axes=(None, 0), out_axes=1)(batch, _VIEWS * self.distance)
        return _logits_of_views(predict, views)


def _logits_of_views(predict: Predict, views: jax.Array) -> jax.Array:
    """Returns `(batch, views, classes)` logits."""
    flat = jax.lax.collapse(views, 0, 2)  # one large batch runs faster than nine small ones
    logits = predict(flat)
    shape = getattr(logits, "shape", type(logits).__name__)
    if isinstance(shape, str) or len(shape) != 2 or shape[0] != len(flat) or shape[1] < 2:
        raise ValueError(
            f"predict returned {shape} for {len(flat)} images; it must return logits of shape "
            "(images, classes), for 2 or more classes."
        )
    logits = logits.astype(jnp.result_type(logits, jnp.float32))
    return logits.reshape(*views.shape[:2], -1)


def _passes(
    run: Callable[..., jax.Array], images: np.ndarray | jax.Array, spec: jax.ShapeDtypeStruct
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each batch's first index and logits, with the next batch already under way."""

    def launch(start: int) -> jax.Array:
        batch = np.asarray(images[start : start + len(spec)], spec.dtype)
        return run(batch[np.arange(len(spec)) % len(batch)])  # repeats fill the last batch

    pending = launch(0)
    for start in range(0, len(images), len(spec)):
        current = pending
        if start + len(spec) < len(images):
            pending = launch(start + len(spec))
        yield start, np.asarray(current)[: len(images) - start]


def _check_finite(logits: np.ndarray, start: int) -> None:
    # A logit of -inf masks a class, which is fine; the maximum also picks up any NaN.
    broken = ~np.isfinite(logits.max(-1)).all(-1)
    if broken.any():
        raise ValueError(
            f"predict returned NaN or infinite logits for image {start + broken.argmax()}; "
            "check that image and the model's weights."
        )


def _check_independent(
    run: Callable[..., jax.Array], image: np.ndarray, logits: np.ndarray, spec: jax.ShapeDtypeStruct
) -> None:
    """Scores one image again, at another place in a batch of blank images."""
    batch = np.zeros(spec.shape, spec.dtype)
    batch[-1] = image
    again = np.asarray(run(batch))[-1]
    finite = np.isfinite(logits)
    if not np.allclose(again, logits, rtol=0, atol=2e-2 * np.ptp(logits[finite]) + 1e-6):
        raise ValueError(
            "predict gives an image other logits in another batch, so it probably uses batch "
            "statistics or dropout; run the model in evaluation mode."
        )


def _checked_distance(distance: float, images: np.ndarray | jax.Array) -> float:
    """Returns the distance, as an `int` if it is whole."""
    if not 0 < distance < math.inf:
        raise ValueError(f"distance is {distance}; use a positive number of pixels.")
    if float(distance).is_integer():
        return int(distance)
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ValueError(f"The images are {images.dtype}; a shift of {distance} needs floats.")
    return float(distance)


def _checked_labels(labels: ArrayLike, count: int) -> np.ndarray:
    labels = np.array(labels)
    if labels.shape != (count,) or not np.issubdtype(labels.dtype, np.integer):
        raise ValueError(
            f"The labels are {labels.dtype} of shape {labels.shape}; use one integer class for "
            f"each of the {count} images."
        )
    return labels


def _check_label_range(labels: np.ndarray | None, classes: int) -> None:
    if labels is not None and (labels.min() < 0 or labels.max() >= classes):
        raise ValueError(
            f"The labels run from {labels.min()} to {labels.max()}, but predict has {classes} "
            f"classes; use labels from 0 to {classes - 1}."
        )
