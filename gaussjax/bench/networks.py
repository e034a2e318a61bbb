"""GaussNets against the ResNets that they replace, on CIFAR-sized images."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax import models
from gaussjax.bench.race import (
    Entrant,
    Settings,
    check_agreement,
    compile_program,
    installed,
    jitted_entrant,
    race,
)
from gaussjax.train.recipe import Recipe
from gaussjax.train.step import initial_state, make_optimizer, make_step

TORCH = "PyTorch resnet18 with BlurPool"
PLANNED = "resnet18 with dense_plans"
# The first model of each race is the stock one, and the last is timed for inference only.
_FAMILIES = {
    18: ("resnet18", PLANNED, "gaussnet18", "gaussnet18-stable", "gaussnet18-nosub"),
    50: ("resnet50", "gaussnet50", "gaussnet50-large"),
}


def random_batch(count: int, side: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """Returns noise images and labels."""
    rng = np.random.default_rng(0)
    return rng.random((count, side, side, 3), np.float32), rng.integers(10, size=count, dtype="i4")


def forward_entrant(name: str, model: nnx.Module, images: np.ndarray) -> Entrant:
    """Enters a forward pass, with the weights as arguments."""
    model.eval()
    graph, state = nnx.split(model)
    return jitted_entrant(
        name, lambda state, x: nnx.merge(graph, state)(x), state, images, items=len(images)
    )


def step_entrant(
    name: str, model: nnx.Module, images: np.ndarray, labels: np.ndarray, **settings: Any
) -> Entrant:
    """Enters the training loop's own step, with any penalty that `name` or `settings` bring."""
    recipe = Recipe(learning_rate=1e-4, schedule="constant", **settings).for_model(name)
    optimizer = make_optimizer(recipe, 1, models.linear_layers(model))
    state, batch = initial_state(model, optimizer), jax.device_put((images, labels))
    program, details = compile_program(make_step(model, optimizer, recipe), state, *batch)

    def call() -> Any:
        nonlocal state
        state, _ = program(state, *batch)
        return state

    return Entrant(name, call, len(images), details)


def inference(depth: int, settings: Settings) -> Iterator[dict[str, Any]]:
    """Times a forward pass per image, with batch norm folded away in every entrant."""
    sizes, entrants = batch_sizes(settings, cpu=(8, 32, 128)), []
    for name in _FAMILIES[depth]:
        model = _create(name, settings)
        folded = models.fold_batch_norm(model)
        # The largest batch would only show that a network without subsampling outgrows caches.
        fitting = sizes[:2] if model.spec.subsample == "none" else sizes
        entrants += [forward_entrant(name, folded, random_batch(n)[0]) for n in fitting]
        if model.spec.gauss != "none" and not model.spec.tolerance:
            plain = _create(name, settings, method="fft")
            expected = forward_entrant(name, plain, random_batch(2)[0]).call()
            check_agreement(name, entrants[-1].call()[:2], expected)
    if depth == 18:
        entrants += _torch_entrants(settings, sizes, training=False)
    yield race(f"inference, {depth} layers, per image", entrants, settings.rounds)


def training(depth: int, settings: Settings) -> Iterator[dict[str, Any]]:
    """Times a training step per image, in one race for each batch size."""
    networks = {name: _create(name, settings) for name in _FAMILIES[depth][:-1]}
    for size in batch_sizes(settings, cpu=(32, 128)):
        entrants = [step_entrant(*named, *random_batch(size)) for named in networks.items()]
        if depth == 18:
            entrants += _torch_entrants(settings, [size], training=True)
        case = f"training step, {depth} layers, batch {size}, per image"
        yield race(case, entrants, settings.rounds)


def batch_sizes(settings: Settings, *, cpu: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the sizes to try. An accelerator needs large ones to be kept busy."""
    if settings.tiny:
        return (2,)
    return cpu if jax.default_backend() == "cpu" else (128, 512)


def _create(name: str, settings: Settings, **changes: Any) -> models.ResNet:
    small: dict[str, Any] = {"width": 4, "blocks": (1, 1)} if settings.tiny else {}
    if name == PLANNED:
        name, changes = "resnet18", changes | {"dense_plans": True}
    # Residuals of 0 would hide a wrong layer from the checks.
    return models.create(name, rngs=nnx.Rngs(0), zero_residuals=False, **small, **changes)


def _torch_entrants(settings: Settings, sizes: Sequence[int], *, training: bool) -> list[Entrant]:
    if not installed("torch"):
        return []
    from gaussjax.bench.torch_resnet import Runner, TorchResNet

    if not Runner.runs_on(jax.default_backend()):
        return []
    twin = _create("resnet18", settings, subsample="binomial")
    twin = twin if training else models.fold_batch_norm(twin)
    runners = [
        Runner(TorchResNet(twin), *random_batch(n), gpu=jax.default_backend() == "gpu")
        for n in sizes
    ]
    expected = forward_entrant(TORCH, twin, random_batch(2)[0]).call()
    check_agreement(TORCH, runners[0].predict()[:2], expected)
    return [Entrant(TORCH, r.step if training else r.predict, len(r.images)) for r in runners]
