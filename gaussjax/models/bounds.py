"""The GaussNet paper's bounds for a `ResNet`, beside what it really does."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from gaussjax.audit import bounds
from gaussjax.audit.batches import evenly_spaced
from gaussjax.audit.checks import checked_images
from gaussjax.audit.shifts import SHIFTS
from gaussjax.models.folding import fold_batch_norm
from gaussjax.models.resnet import STEEPEST, Block, ConvNorm, ResNet
from gaussjax.nn import GaussConv, Subsample
from gaussjax.ops.dense import xla_correlate
from gaussjax.ops.taps import gaussian_taps, resolve_radius
from gaussjax.ops.warps import shift

_BLUR = Subsample("gaussian", mode="wrap")


def shift_bounds(model: ResNet, images: Any, *, count: int = 4) -> list[dict[str, Any]]:
    """Returns each bound on the change per pixel of shift, the measured change, and their ratio.

    Theorem 7 is for the whole network's pooled features. Theorem 3 and equation 57 are for one
    layer, so they take its first kernel at stride 2, without and with a blur. The measured value
    is the largest over the 8 circular one-pixel shifts of `count` evenly spaced images.
    """
    images, model = checked_images(images), fold_batch_norm(model)
    sample = images[evenly_spaced(len(images), count)]
    peak, kernel = float(jnp.abs(model.standardize(sample)).max()), _kernel(model.stem)
    taps = gaussian_taps(_BLUR.sigma, radius=resolve_radius(_BLUR.sigma, None, truncate=4.0))
    limits = {
        "Theorem 3": bounds.theorem_3(kernel, peak),
        "Equation 57": bounds.equation_57(kernel, np.outer(taps, taps), peak),
    }
    if model.spec.subsample != "polyphase":  # its choice of grid jumps, so it has no such bound
        # Without wrapping borders a circular shift changes more than position.
        wraps = model.spec.mode == "wrap"
        first = limits["Theorem 3"] if wraps else 2 * peak * bounds.gain(kernel)
        slope = STEEPEST[model.spec.activation]
        limits["Theorem 7"] = first * slope * math.prod(_gain(b, slope) for b in model.blocks)

    graph, state = nnx.split(model)
    changes = jax.jit(lambda state, image: _changes(nnx.merge(graph, state), image))
    with jax.default_matmul_precision("highest"):
        measured = np.max([changes(state, image) for image in sample], axis=0).tolist()
    return [
        {"name": name, "bound": limit, "measured": seen, "ratio": limit / seen if seen else None}
        for (name, limit), seen in zip(limits.items(), measured, strict=False)
    ]


def _kernel(unit: ConvNorm) -> jax.Array:
    conv = unit.conv
    return conv.dense_kernel() if isinstance(conv, GaussConv) else conv.kernel[...]


def _gain(block: Block, slope: float) -> float:
    """Subsampling and pooling average or select, so they multiply no change."""
    main = math.prod(bounds.gain(_kernel(layer)) for layer in block.layers)
    shortcut = 1 if block.projection is None else bounds.gain(_kernel(block.projection))
    return slope * (main * slope ** (len(block.layers) - 1) + shortcut)


def _changes(model: ResNet, image: jax.Array) -> jax.Array:
    views = jnp.stack([image, *(shift(image, offset, mode="wrap") for offset in SHIFTS)])
    x, kernel = model.standardize(views), _kernel(model.stem)
    y = jax.nn.relu(xla_correlate(x, kernel, (1, 1), "wrap"))
    pooled = [y[:, ::2, ::2].mean((1, 2)), _BLUR(y).mean((1, 2))]
    pooled.append(model.readout(model.features(views)).astype(jnp.float32))
    lengths = np.linalg.norm(SHIFTS, axis=1)
    return jnp.stack([(jnp.abs(f[1:] - f[:1]).max(1) / lengths).max() for f in pooled])
