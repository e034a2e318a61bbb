"""The cost of a training step with each of the talk's methods, in plain steps of VGG-11."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax import models
from gaussjax.bench.networks import forward_entrant, random_batch, step_entrant
from gaussjax.bench.race import Entrant, Settings, check_agreement, installed, race

TORCH = "PyTorch, plain"
_METHODS: dict[str, dict[str, Any]] = {
    "plain": {},
    "SN proj": {"spectral_radius": 0.2},
    "grad-ℓ2": {"loss_gradient_penalty": 0.1},
    "PGD-ℓ2": {"pgd_radius": 0.1},
    "‖∇f‖²": {"gradient_penalty": 0.1},
    "‖f‖²_δ, screened": {"adversarial_radius": 0.1, "candidates": 8},
    "‖f‖²_δ": {"adversarial_radius": 0.1},
}


def regularizers(settings: Settings) -> Iterator[dict[str, Any]]:
    """Times a step of SGD, per image."""
    small: dict[str, Any] = {"width": 2, "stages": ((1,),), "hidden": ()} if settings.tiny else {}
    model = models.create("vgg11", rngs=nnx.Rngs(0), **small)
    batch = random_batch(2, side=2) if settings.tiny else random_batch(128)
    entrants = [step_entrant(n, model, *batch, optimizer="sgd", **s) for n, s in _METHODS.items()]
    entrants[1:1] = _torch_entrants(model, *batch)
    yield race(
        f"training step, VGG-11, batch {len(batch[0])}, per image", entrants, settings.rounds
    )


def _torch_entrants(model: models.VGG, images: np.ndarray, labels: np.ndarray) -> list[Entrant]:
    if not installed("torch"):
        return []
    from gaussjax.bench.torch_resnet import Runner
    from gaussjax.bench.torch_vgg import twin

    if not Runner.runs_on(jax.default_backend()):
        return []
    assert model.standardize is not None
    inputs, gpu = (
        np.array(model.standardize(jax.numpy.asarray(images))),
        jax.default_backend() == "gpu",
    )
    runner = Runner(twin(model), inputs, labels, gpu=gpu, sgd=True)
    check_agreement(TORCH, runner.predict(), forward_entrant(TORCH, model, images).call())
    return [Entrant(TORCH, runner.step, len(images))]
