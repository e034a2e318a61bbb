"""What a model takes from the training data before its first step."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from flax import nnx

from gaussjax import kernels
from gaussjax.audit.batches import batch_spec, over_batches, padded, passes
from gaussjax.audit.compiling import compile_pass
from gaussjax.data import Dataset, Preprocessing
from gaussjax.data.arrays import is_channels_first
from gaussjax.models import CKN, CKNSpec, Spec, build
from gaussjax.train.linear_head import MAX_FEATURES, fit_head
from gaussjax.train.recipe import Recipe

Progress = Callable[[Any], Iterable]
_PATCHES, _PATCH_IMAGES, _FEATURE_VALUES = 100_000, 2000, 2**29


def spec_for(spec: Spec, data: Dataset, recipe: Recipe) -> Spec:
    """Returns the description with the data's classes, channels and size, if the three suit."""
    data.required_labels()
    (*size, channels), first = data.images.shape[1:], data.images[:8]
    if is_channels_first(data.images.shape) or (first.dtype.kind == "f" and not first.max() < 16):
        raise ValueError(
            f"{data.name} has shape {data.images.shape} and pixels up to {first.max():.3g}; use "
            "channels last and 0 to 1, or let gaussjax.data.from_arrays convert it."
        )
    if data.num_classes < 2:
        raise ValueError(f"{data.name} has {data.num_classes} class; use 2 or more.")
    if len(size) != spec.spatial_axes:
        kind, example = ("sequences", "vgg-protein") if len(size) == 1 else ("images", "gaussnet18")
        raise ValueError(f"{data.name} holds {kind}; use a model for those, such as {example}.")
    if recipe.flip if len(size) == 1 else recipe.substitution:
        option = "flip is for images" if len(size) == 1 else "substitution is for sequences"
        raise ValueError(f"{option}; leave it out for {data.name}.")
    changes: dict = {"image_size": size} if isinstance(spec, CKNSpec) else {}
    if len(size) == 2:
        whole = Preprocessing((size[0], size[1]), crop_fraction=1.0, channels=channels)
        changes["preprocessing"] = getattr(data.images, "preprocessing", None) or whole
    names: dict = {"num_classes": data.num_classes, "class_names": data.class_names}
    spec = dataclasses.replace(spec, in_channels=channels, **names, **changes)
    outline = nnx.eval_shape(lambda: build(spec, rngs=nnx.Rngs(0)))
    if isinstance(outline, CKN) and outline.head.in_features > MAX_FEATURES:
        raise ValueError(
            f"The CKN has {outline.head.in_features:,} features, past the limit of "
            f"{MAX_FEATURES:,}; use smaller images, a smaller width or longer strides."
        )
    return spec


def fit_standardization(model: Any, data: Dataset, rows: np.ndarray) -> None:
    """Takes the mean and deviation of the pixels, if the model uses them, from the first rows."""
    if getattr(model, "standardize", None) is not None:
        enough = 1 + min(9_999, 2**24 // math.prod(data.images.shape[1:-1]))
        model.standardize.fit(data.images[rows[:enough]])


def fit_anchors(key: jax.Array, model: CKN, images: Any) -> None:
    """Sets each layer's anchors in turn, by k-means on random patches of its input. No labels."""
    spec = batch_spec(images, None, views=model.spec.rotations or 1)
    size = spec.shape[0]
    starts = range(0, len(images), size)
    for depth, layer in enumerate(model.layers):
        shape, keys = layer.anchors.shape, jax.random.split(jax.random.fold_in(key, depth), 2)
        run = compile_pass(functools.partial(CKN.features, depth=depth), model.frozen(), spec)
        total = max(min(_PATCHES, 50 * len(images)), shape[-1])
        draw = functools.partial(
            kernels.random_patches, size=shape[0], count=-(-total // len(starts))
        )
        patches = [
            draw(jax.random.fold_in(keys[0], i), np.asarray(maps, np.float32)[: len(images) - i])
            for i, maps in passes(lambda i: run(padded(images, i, size, spec.dtype)), starts)  # noqa: B023
        ]
        centres = kernels.spherical_kmeans(keys[1], np.concatenate(patches), shape[-1])
        layer.anchors[...] = np.asarray(centres, np.float32).T.reshape(shape)


def fit_unsupervised(
    key: jax.Array, model: CKN, data: Dataset, rows: np.ndarray, held_out: Dataset, bar: Progress
) -> None:
    """Fits a CKN's anchors without labels, then its head, on as many rows as fit in 2 GB."""
    fit_anchors(key, model, data.take(rows[:_PATCH_IMAGES]).images)
    most, frozen = _FEATURE_VALUES // model.head.in_features, model.frozen()
    parts = [data.take(rows[:most]), held_out.take(slice(most // 4))]
    sets = [(_embedded(frozen, part.images, bar), part.required_labels()) for part in parts]
    assert model.head.bias is not None
    model.head.kernel[...], model.head.bias[...] = fit_head(sets[0], sets[1], data.num_classes)


def _embedded(model: CKN, images: Any, bar: Progress) -> np.ndarray:
    spec = batch_spec(images, None, views=4 * (model.spec.rotations or 1))
    return over_batches(CKN.embed, model, images, spec, bar)
