"""Running the tests of an audit on any classifier."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gaussjax.audit import checks
from gaussjax.audit.batches import batch_spec, padded, passes
from gaussjax.audit.calls import logits_and_features
from gaussjax.audit.compiling import Predict, compile_pass
from gaussjax.audit.layers import layer_profile
from gaussjax.audit.named import DEFAULT_TESTS, resolve
from gaussjax.audit.outcome import Outcome
from gaussjax.audit.report import Report
from gaussjax.audit.sweeps import Sweep
from gaussjax.ops import devices
from gaussjax.ops.attacks import pgd
from gaussjax.ops.tracing import nnx_if_module

Outputs = tuple[jax.Array, jax.Array | None]


def measure(
    predict: Predict,
    images: Any,
    labels: ArrayLike | None = None,
    *,
    tests: Iterable[str | Sweep] = DEFAULT_TESTS,
    larger: Any = None,
    batch_size: int | None = None,
    seed: int = 0,
    profile: bool = True,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Report:
    """Measures how a classifier's answers, logits and features move when its images do.

    Args:
        predict: Maps a batch of images to logits, or to `(logits, features)`: an NNX module, a
            JAX function, or a function on NumPy arrays. Attacks need one of the first two.
        images: Floats, `(count, height, width, channels)`, read a batch at a time.
        labels: The true classes, if error rates are wanted.
        tests: Names, or sweeps from `gaussjax.audit.sweeps`.
        larger: The same images with more pixels around them, for the tests that crop.
        batch_size: Images in each pass. The results do not depend on it.
        seed: With an image's position, fixes its random perturbations.
        profile: Whether to profile the layers too, if `predict` is an NNX module.
        progress: Wraps the loop over batches, as `tqdm` does.

    >>> images = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    >>> report = measure(lambda x: x.mean((1, 2)), images, tests=["aps"])
    >>> report.outcomes["aps"].rows()[0]["flip_rate"].value
    0.0
    """
    images, sweeps = checks.checked_images(images), resolve(tests)
    truth = checks.checked_labels(labels, len(images))
    _check_inputs(images, larger, sweeps)
    spec = batch_spec(images, batch_size)
    size, digest = spec.shape[0], hashlib.sha256()

    with jax.default_matmul_precision("highest"):
        forward = compile_pass(_outputs, predict, spec)
        _check_model(forward, padded(images, 0, size, spec.dtype), truth)
        views = [_viewer(sweep, predict, spec, seed) for sweep in sweeps]

        def run(start: int) -> tuple:
            batch = padded(images, start, size, spec.dtype)
            digest.update(batch[: len(images) - start].tobytes())
            plain, rows = jnp.asarray(devices.copy_to_all(batch)), np.arange(start, start + size)
            original = forward(plain)
            classes = _classes(original[0])
            wide = (
                padded(larger, start, size, spec.dtype) if any(s.margin for s in sweeps) else None
            )
            inputs = [(wide if sweep.margin else plain, rows, classes) for sweep in sweeps]
            swept = [
                _sweep(sweep, functools.partial(view, *given), forward, plain, original)
                for sweep, view, given in zip(sweeps, views, inputs, strict=True)
            ]
            return classes, swept

        batches = []
        for start, (classes, swept) in passes(run, progress(range(0, len(images), size))):
            records = [_stacked(*parts) for parts in swept]
            batches.append(jax.tree.map(lambda a: a[: len(images) - start], (classes, records)))  # noqa: B023
            for record in batches[-1][1]:
                checks.check_finite(record.pop("top_logit")[..., None], start)

    classes, records = jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
    outcomes = {s.name: Outcome(s, **record) for s, record in zip(sweeps, records, strict=True)}
    layers = layer_profile(predict, images) if profile and nnx_if_module(predict) else []
    return Report(outcomes, classes, truth, layers, seed, digest.hexdigest())


def _outputs(predict: Predict, batch: jax.Array) -> Outputs:
    logits, features = logits_and_features(predict, batch)
    checks.check_logits_shape(logits, len(batch))
    flat = None if features is None else features.reshape(len(batch), -1).astype(jnp.float32)
    return logits.astype(jnp.result_type(logits, jnp.float32)), flat


@jax.jit
def _classes(logits: jax.Array) -> jax.Array:
    return logits.argmax(-1).astype(jnp.int32)


def _sweep(
    sweep: Sweep, view: Callable, forward: Callable, images: jax.Array, original: Outputs
) -> tuple[dict, list[dict]]:
    """Returns the measures of a batch's reference view, and those of each other view."""
    if sweep.reference is not None:
        images = view(sweep.reference, 0)[0]
        original = forward(images)
    results: list[dict] = []
    for index, parameter in enumerate(sweep.parameters, start=1):
        moved, norms = view(parameter, index)
        results.append(_drift(original, forward(moved)) | {"field_norms": norms})
        jax.block_until_ready(results[-2:-1])  # or a long sweep would queue up all its views
    return _reference(images, original), results


@jax.jit
def _reference(images: jax.Array, outputs: Outputs) -> dict[str, Any]:
    logits, features = outputs
    return {
        "reference": _classes(logits),
        "image_norm": _norms(images.astype(jnp.float32).reshape(len(images), -1)),
        "logit_norm": _norms(_centred(logits)),
        "feature_norm": None if features is None else _norms(features),
    }


@jax.jit
def _drift(before: Outputs, after: Outputs) -> dict[str, Any]:
    features = None if before[1] is None or after[1] is None else _norms(after[1] - before[1])
    return {
        "predictions": _classes(after[0]),
        "top_logit": after[0].max(-1) + before[0].max(-1),
        "logit_drift": _norms(_centred(after[0]) - _centred(before[0])),
        "feature_drift": features,
    }


def _norms(rows: jax.Array) -> jax.Array:
    return jnp.linalg.norm(rows, axis=1)


def _centred(logits: jax.Array) -> jax.Array:
    """Removes what all classes share, which decides nothing, and leaves masked classes at 0."""
    live = jnp.isfinite(logits)
    return jnp.where(live, logits - logits.mean(-1, keepdims=True, where=live), 0)


def _stacked(reference: dict, views: list[dict]) -> dict[str, Any]:
    return reference | jax.tree.map(lambda *parts: np.stack(parts, 1), *views)


def _viewer(sweep: Sweep, predict: Predict, spec: jax.ShapeDtypeStruct, seed: int) -> Callable:
    """Returns `(images, rows, targets, parameter, index) -> (views, field norms)`."""
    if sweep.move is not None:
        whole = devices.everywhere()
        move = jax.jit(_move, static_argnums=(0, 1), in_shardings=whole, out_shardings=whole)
        return lambda images, rows, _, parameter, index: move(
            sweep.move, spec.shape[1:3], images, rows, parameter, index, seed
        )
    inputs = spec, jax.ShapeDtypeStruct(spec.shape[:1], np.int32), np.float32(0)
    attack = compile_pass(_Attack(sweep.attack), predict, inputs)

    def view(images: jax.Array, _: Any, targets: jax.Array, epsilon: float, index: int) -> tuple:
        if index == 1 and not 0 <= images.min() <= images.max() <= 1:
            raise ValueError(
                f"The pixels run from {images.min():.3g} to {images.max():.3g}; an attack needs "
                "them in [0, 1], so standardise inside predict."
            )
        return attack((images, targets, np.float32(epsilon))), None

    return view


def _move(
    move: Callable, size: tuple, images: Any, rows: Any, parameter: Any, index: int, seed: int
) -> tuple:
    def one(image: jax.Array, row: jax.Array) -> tuple:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), index), row)
        return move(key, image, parameter, size)

    return jax.vmap(one)(*devices.split((images, rows)))


@dataclasses.dataclass(frozen=True)
class _Attack:
    """Equal instances share a compiled program."""

    options: tuple[tuple[str, Any], ...]

    def __call__(self, predict: Predict, inputs: tuple) -> jax.Array:
        images, targets, epsilon = inputs
        options = dict(self.options)
        return pgd(lambda x: _outputs(predict, x)[0], images, targets, epsilon=epsilon, **options)


def _check_inputs(images: Any, larger: Any, sweeps: list[Sweep]) -> None:
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ValueError(f"The images are {images.dtype}; use floats, such as images / 255.")
    widest = max(sweeps, key=lambda sweep: sweep.margin)
    needed = (len(images), *(side + 2 * widest.margin for side in images.shape[1:3]))
    if widest.margin and (
        larger is None or len(larger) != needed[0] or np.less(larger.shape[:3], needed).any()
    ):
        raise ValueError(
            f"The test {widest.name} crops; pass as larger the same {needed[0]} images, with at "
            f"least {needed[1]}×{needed[2]} pixels."
        )


def _check_model(forward: Callable, batch: np.ndarray, labels: np.ndarray | None) -> None:
    logits = np.asarray(forward(batch)[0])
    checks.check_finite(logits, 0)
    checks.check_label_range(labels, logits.shape[1])
    checks.check_independent(lambda x: forward(x)[0], batch[0], logits[0], len(batch))
