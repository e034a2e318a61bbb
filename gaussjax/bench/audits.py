"""A default audit of photo-sized images, against the forward passes that it must run."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from PIL import Image

from gaussjax import audit, data, models
from gaussjax.audit.named import DEFAULT_TESTS, resolve
from gaussjax.bench.networks import forward_entrant, random_batch
from gaussjax.bench.race import Entrant, Settings, race


def audits(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times an ImageNet ResNet-18 per image and view. The audit reads JPEG files as it goes."""
    side, count, sizes = (16, 2, (2,)) if settings.tiny else (224, 16, (1, 4, 8, 16))
    small: dict[str, Any] = {"width": 2, "blocks": (1,)} if settings.tiny else {}
    shape: dict[str, Any] = {"num_classes": 1000, "stem": "7x7", "stem_pool": "max"}
    model = models.fold_batch_norm(models.create("resnet18", rngs=nnx.Rngs(0), **shape, **small))
    views = 1 + sum(len(sweep.sizes) for sweep in resolve(DEFAULT_TESTS))
    entrants = [forward_entrant("forward pass", model, random_batch(n, side)[0]) for n in sizes]
    with tempfile.TemporaryDirectory() as folder:
        for number, pixels in enumerate(random_batch(count, 2 * side)[0]):
            Image.fromarray((255 * pixels).astype(np.uint8)).save(Path(folder, f"{number}.jpg"))
        images = data.load(folder, preprocessing=data.Preprocessing((side, side))).images
        entrants.append(Entrant("audit", lambda: audit.measure(model, images), count * views))
        yield race(f"audit of {count} images, per view", entrants, settings.rounds)
