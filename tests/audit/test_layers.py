import functools

import jax
import pytest
from flax import nnx

from gaussjax import audit, models
from gaussjax.nn import Subsample
from tests import reference as ref

IMAGES = ref.noise(2, 48, 48, 3)
POOL = functools.partial(nnx.max_pool, window_shape=(1, 1), strides=(2, 2))


def network(first, second):
    convs = [nnx.Conv(3, 3, (3, 3), rngs=nnx.Rngs(seed)) for seed in range(3)]
    return nnx.Sequential(convs[0], first, convs[1], jax.nn.relu, second, convs[2])


@pytest.mark.parametrize(
    ("kinds", "culprit"),
    [(("stride", "gaussian"), "layers.1"), (("gaussian", "stride"), "layers.4")],
)
def test_the_layer_that_aliases_is_blamed(kinds, culprit):
    profile = audit.layer_profile(network(*(Subsample(k, sigma=2) for k in kinds)), IMAGES)
    assert [layer.stride for layer in profile] == [1, 2, 2, 4, 4]
    assert profile[0].error < 1e-5
    assert audit.most_to_blame(profile).name == culprit


def test_a_pool_that_is_a_plain_function_is_found_too():
    for pool, name in [(POOL, "layers.1"), (lambda x: POOL(x), "before layers.2")]:
        profile = audit.layer_profile(network(pool, Subsample(sigma=2)), IMAGES)
        assert audit.most_to_blame(profile).name == name


def test_trimming_a_map_is_not_subsampling():
    convs = [nnx.Conv(3, 3, (5, 5), padding="VALID", rngs=nnx.Rngs(seed)) for seed in range(2)]
    profile = audit.layer_profile(nnx.Sequential(*convs), IMAGES[:, :16, :16])
    assert [(layer.stride, layer.error < 1e-5) for layer in profile] == [(1, True)] * 2


def test_a_part_under_its_own_transform_counts_as_one_layer():
    class Part(nnx.Sequential):
        __call__ = nnx.jit(nnx.Sequential.__call__)

    model = nnx.Sequential(Part(nnx.Conv(3, 3, (3, 3), rngs=nnx.Rngs(0)), POOL))
    assert audit.most_to_blame(audit.layer_profile(model, IMAGES)).name == "layers.0"


def test_nothing_is_blamed_without_subsampling_and_the_model_is_left_alone():
    model = network(jax.nn.relu, jax.nn.relu)
    assert audit.most_to_blame(audit.layer_profile(model, IMAGES)) is None
    assert type(model.layers[0]) is nnx.Conv


def test_a_blocks_subsampling_is_seen():
    model = models.create("resnet18-aa", width=2, blocks=(1, 1), rngs=nnx.Rngs(0))
    names = [layer.name for layer in audit.layer_profile(model, IMAGES) if layer.subsamples]
    assert names == ["blocks.1.subsample"]
