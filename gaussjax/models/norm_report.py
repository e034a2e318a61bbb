"""A trained model's lower and upper bounds side by side, and what follows from them."""

import math
from typing import Any

import numpy as np

from gaussjax.audit.batches import evenly_spaced, logits_of
from gaussjax.audit.norms import lower_bounds, margin_bound
from gaussjax.models.lipschitz import certified_radii, feature_lipschitz
from gaussjax.models.network import Network

_CLASSES, _PIXELS = 10, 2**17


def norm_report(predict: Any, images: Any, *, training_images: int | None = None) -> dict[str, Any]:
    """Returns the bounds on a model's RKHS norm, ready for JSON.

    It reads up to 128 evenly spaced images, fewer if they are large, and up to 10 classes, those
    predicted most. Only this library's ResNets and VGGs have the upper bound, the certified
    radius and, given the number of `training_images`, the margin bound at the median margin.
    """
    count = int(np.clip(_PIXELS // math.prod(images.shape[1:-1]), 4, 128))
    sample = images[evenly_spaced(len(images), count)]
    logits = logits_of(predict, sample)
    votes = np.bincount(logits.argmax(1), minlength=logits.shape[1])
    classes = np.sort(np.argsort(-votes, kind="stable")[:_CLASSES])
    bounds = lower_bounds(predict, sample, classes)
    report: dict[str, Any] = {"images": len(sample), "classes": classes.tolist()}
    lipschitz = feature_lipschitz(predict, sample) if isinstance(predict, Network) else math.inf
    if math.isfinite(lipschitz):
        head = np.asarray(predict.head.kernel[...], np.float64)
        uppers = lipschitz * np.linalg.norm(head, axis=0)
        bounds["upper"] = uppers[classes]
        found = {"certified_radius": np.median(certified_radii(logits, head, lipschitz))}
        if training_images:
            margin = float(np.median(np.diff(np.sort(logits)[:, -2:])))
            found["margin_bound"] = margin_bound(uppers.max(), sample, margin, training_images)
        report |= {name: float(value) for name, value in found.items() if math.isfinite(value)}
    return report | {"bounds": {name: values.tolist() for name, values in bounds.items()}}
