import functools

import chex
import jax
import numpy as np
import pytest
from flax import nnx
from scipy import ndimage

from gaussjax import models, pretrained
from gaussjax.nn import GaussConv
from gaussjax.train import Recipe
from tests import reference as ref

X = ref.noise(64, 12, 12, 3)
forward = nnx.jit(lambda model, x: model(x))


def resnet(**changes):
    model = models.create("resnet18", width=4, blocks=(1, 1), rngs=nnx.Rngs(0), **changes)
    model.eval()
    return model


class Net(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.conv, self.norm = nnx.Conv(3, 8, (3, 3), 2, rngs=rngs), nnx.BatchNorm(8, rngs=rngs)
        self.pool = functools.partial(nnx.max_pool, window_shape=(2, 2), strides=(2, 2))
        self.dropout, self.head = nnx.Dropout(0.1, rngs=rngs), nnx.Linear(72, 4, rngs=rngs)

    def __call__(self, x):
        x = self.pool(jax.nn.relu(self.norm(self.conv(x))))
        return self.head(self.dropout(x.reshape(len(x), -1)))


def test_any_models_strides_become_gaussian_on_the_same_grid():
    model = Net()
    converted = pretrained.antialias(model, 0.8)
    blurred = ndimage.gaussian_filter(X, 0.8, axes=(1, 2))
    ref.assert_close(converted.conv(X), model.conv(blurred))
    maxima = ndimage.maximum_filter(X, 2, axes=(1, 2))[:, 1:, 1:]
    expected = ndimage.gaussian_filter(maxima, 0.8, axes=(1, 2))[:, ::2, ::2]
    ref.assert_close(converted.pool(X), expected)
    assert (type(model.conv), type(model.pool)) == (nnx.Conv, functools.partial)


@pytest.mark.parametrize("changes", [{}, {"stem": "7x7", "stem_pool": "max"}])
def test_a_resnet_keeps_its_weights_and_with_no_blur_its_logits(changes):
    model = resnet(**changes)
    converted = pretrained.antialias(model, 0.01)
    assert (model.spec.subsample, converted.spec.subsample) == ("stride", "gaussian")
    ref.assert_close(forward(converted, X), forward(model, X))


@pytest.mark.parametrize("strides", [1, 2])
def test_a_kernel_in_the_span_is_projected_exactly(strides):
    source = GaussConv(3, 4, rngs=nnx.Rngs(0))
    dense = nnx.Conv(3, 4, (9, 9), strides, bias_init=nnx.initializers.ones, rngs=nnx.Rngs(0))
    dense.kernel[...] = source.dense_kernel()
    converted, residuals = pretrained.project(nnx.Sequential(dense))
    assert residuals["layers.0"] < 1e-6
    ref.assert_close(converted(X), dense(X))


def test_a_resnets_residuals_are_those_of_orthogonal_projection():
    model = resnet()
    converted, residuals = pretrained.project(model, 0.5)
    assert (converted.spec.gauss, len(residuals)) == ("spatial", 5)
    kept, whole = (
        np.array(converted.stem.conv.dense_kernel()),
        np.array(model.stem.conv.kernel[...]),
    )
    assert residuals["stem.conv"] ** 2 == pytest.approx(
        1 - (kept**2).sum() / (whole**2).sum(), 1e-3
    )


def test_layers_in_plain_containers_are_converted():
    model = nnx.Module()
    model.parts = nnx.data({"early": [nnx.Conv(3, 3, (3, 3), 2, rngs=nnx.Rngs(0))]})
    assert type(pretrained.antialias(model).parts["early"][0]).__name__ == "Smoothed"


def test_nothing_to_convert_is_an_error():
    for convert in (pretrained.antialias, pretrained.project):
        with pytest.raises(ValueError, match="nothing to convert"):
            convert(nnx.Linear(3, 3, rngs=nnx.Rngs(0)))


def test_batch_norm_gets_the_statistics_of_all_the_images():
    model = Net()
    norm, values = pretrained.reestimate_batch_norm(model, X, batch_size=8).norm, model.conv(X)
    ref.assert_close(norm.mean[...], values.mean((0, 1, 2)))
    ref.assert_close(norm.var[...], values.var((0, 1, 2)), 1e-4)
    assert not model.norm.mean[...].any()


def test_with_few_images_the_statistics_are_kept():
    original = pretrained.reestimate_batch_norm(Net(), X)
    recovered = pretrained.recover(pretrained.antialias(original), original, X / 2)
    chex.assert_trees_all_equal(*(nnx.state(m, nnx.BatchStat) for m in (original, recovered)))
    assert (recovered.head.kernel[...] != original.head.kernel[...]).any()


def test_recovery_brings_the_logits_back_and_touches_neither_input():
    original = pretrained.reestimate_batch_norm(Net(), X)
    converted = pretrained.antialias(original, 0.6)
    before = jax.tree.map(np.array, [nnx.state(m, nnx.Param) for m in (original, converted)])
    recipe = Recipe(epochs=40, batch_size=32, learning_rate=1e-2, shift_penalty=0)

    def gap(model):
        return (model(X) - original(X)).var(1).mean()

    recovered = pretrained.recover(converted, original, X, recipe)
    assert gap(recovered) < 0.6 * gap(pretrained.reestimate_batch_norm(converted, X))
    chex.assert_trees_all_equal(before, [nnx.state(m, nnx.Param) for m in (original, converted)])
