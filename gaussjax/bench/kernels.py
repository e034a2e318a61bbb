"""The exact kernel against NumPy, and a CKN layer against a plain convolution."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flax import nnx

from gaussjax import kernels, nn
from gaussjax.bench.networks import forward_entrant
from gaussjax.bench.numpy_kernel import NumPyKernel
from gaussjax.bench.race import Entrant, Settings, check_agreement, race

# Side, inputs, outputs and stride: both layers of `ckn2` at two widths, and two other shapes.
_LAYERS = [(32, 3, 64, 2), (16, 64, 256, 6), (32, 3, 256, 2), (16, 256, 1024, 6)]
_LAYERS += [(8, 128, 128, 3), (96, 16, 32, 2)]


def kernel_races(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times a pair of MNIST-sized images, and a layer's forward pass."""
    rng, side = np.random.default_rng(0), 6 if settings.tiny else 28
    x, y = rng.random((2, 2 if settings.tiny else 32, side, side, 1), np.float32)
    entrants = [Entrant("gram", lambda: kernels.gram(x, y), len(x) * len(y))]
    for name, tuned in [("NumPy", False), ("NumPy, with our shortcuts", True)]:
        rival = NumPyKernel(x[:2], y, tuned=tuned)
        check_agreement(name, rival(), kernels.gram(x, y)[:2])
        entrants.append(Entrant(name, rival, 2 * len(y)))
    yield race(f"exact kernel, {side}×{side}, per pair", entrants, settings.rounds)

    for side, inputs, outputs, stride in [(4, 2, 2, 2)] if settings.tiny else _LAYERS:
        maps = rng.random((32, side, side, inputs), np.float32)
        layer = nn.CKNConv(inputs, outputs, strides=stride, rngs=nnx.Rngs(0))
        plain = nnx.Sequential(
            nnx.Conv(inputs, outputs, (3, 3), use_bias=False, rngs=nnx.Rngs(0)),
            lambda maps, stride=stride: kernels.pool(maps, stride),
        )
        contenders = {
            "nnx.Conv and pool": plain,
            "CKNConv, frozen": layer.frozen(),
            "CKNConv": layer,
        }
        entrants = [forward_entrant(*named, maps) for named in contenders.items()]
        case = f"{side}×{side}, {inputs} to {outputs} channels, stride {stride}, per image"
        yield race(case, entrants, settings.rounds)
