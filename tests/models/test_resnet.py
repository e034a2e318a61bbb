import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from gaussjax import models
from tests import reference as ref

TABLE_1 = {
    "resnet18": 11_173_962,
    "resnet18-aa": 11_173_962,
    "gaussnet18": 7_515_466,
    "gaussnet18-nosub": 7_515_466,
    "resnet50": 23_520_842,
    "resnet50-aa": 23_520_842,
    "gaussnet50": 19_751_690,
    "gaussnet50-large": 66_567_370,
}
forward = nnx.jit(lambda model, x: model(x))


def outline(name, **changes):
    return nnx.eval_shape(lambda: models.create(name, rngs=nnx.Rngs(0), **changes))


def small(name, **changes):
    """A two-stage model whose batch norms have moved away from the identity."""
    model = models.create(name, width=4, blocks=(1, 1), rngs=nnx.Rngs(0), **changes)
    for seed, (_, norm) in enumerate(nnx.iter_modules(model)):
        if isinstance(norm, nnx.BatchNorm):
            values = jnp.asarray(ref.noise(4, norm.num_features, seed=seed))
            norm.mean[...], norm.bias[...] = values[:2] / 8
            norm.var[...], norm.scale[...] = values[2:] + 0.5
    model.eval()
    return model


@pytest.mark.parametrize(("name", "count"), TABLE_1.items())
def test_parameter_counts_are_those_of_table_1(name, count):
    assert sum(p.size for p in jax.tree.leaves(nnx.state(outline(name), nnx.Param))) == count


@pytest.mark.parametrize("name", TABLE_1)
def test_any_width_channels_and_image_size(name):
    model = outline(name, width=3, in_channels=5, num_classes=7)
    x = jax.ShapeDtypeStruct((2, 3, 37, 9, 5), jnp.float32)
    features, logits = nnx.eval_shape(lambda m, x: (m.features(x), m(x)), model, x)
    space = (37, 9) if "nosub" in name else (5, 2) if "18" in name else (3, 1)
    assert (features.shape[2:4], logits.shape) == (space, (2, 3, 7))


def test_sigma_doubles_where_subsampling_was_removed():
    sigmas = [block.layers[0].conv.sigma[0] for block in outline("gaussnet18-nosub").blocks]
    np.testing.assert_allclose(sigmas, 0.763 * np.repeat([1, 2, 4, 8], 2))


@pytest.mark.parametrize("name", ["gaussnet18", "resnet50-aa"])
def test_folding_batch_norm_keeps_the_logits_and_the_original(name):
    model, x = small(name), ref.noise(2, 8, 8, 3)
    before = forward(model, x)
    folded = models.fold_batch_norm(model)
    assert not jax.tree.leaves(nnx.state(folded, nnx.BatchStat))
    ref.assert_close(forward(folded, x), before)
    np.testing.assert_array_equal(forward(model, x), before)


def test_polyphase_network_is_invariant_to_circular_shifts():
    """It would not be if the shortcut chose a grid of its own."""
    model, x = small("resnet18", subsample="polyphase", mode="wrap"), ref.noise(8, 8, 8, 3)
    ref.assert_close(forward(model, np.roll(x, (1, 3), (1, 2))), forward(model, x))


def test_stem_pool_is_the_usual_max_pool():
    model, x = small("resnet50"), ref.noise(2, 7, 8, 3)
    y = jax.nn.relu(model.stem(model.standardize(x)))
    y = nnx.max_pool(y, (3, 3), (2, 2), [(1, 1), (1, 1)])
    ref.assert_close(model.features(x), nnx.Sequential(*model.blocks)(y))


def test_a_50_layer_block_starts_as_its_shortcut():
    block = models.create("resnet50", width=2, blocks=(2,), rngs=nnx.Rngs(0)).blocks[1]
    x = ref.noise(2, 4, 4, 8)
    np.testing.assert_array_equal(forward(block, x), np.maximum(x, 0))


def test_mixed_precision_keeps_parameters_and_logits_in_float32():
    model, x = small("gaussnet18", dtype="bfloat16"), ref.noise(2, 8, 8, 3)
    assert nnx.eval_shape(lambda m: m.features(x), model).dtype == jnp.bfloat16
    assert {p.dtype for p in jax.tree.leaves(nnx.state(model))} == {np.dtype("float32")}
    ref.assert_close(forward(model, x), forward(small("gaussnet18"), x), 3e-2)
    assert forward(model, x).dtype == jnp.float32


@pytest.mark.parametrize("name", ["gaussnet18", "resnet50-aa"])
def test_exports_with_a_symbolic_batch(name):
    model, x = small(name), ref.noise(2, 8, 8, 3)
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 8, 8, 3"), jnp.float32)
    exported = jax.export.export(jax.jit(lambda x: model(x)), platforms=["cpu", "cuda", "tpu"])
    ref.assert_close(exported(spec).call(x), forward(model, x))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("resnet19", {}, "use one of resnet18"),
        ("resnet18", {"width": 0}, "width is 0"),
        ("resnet18", {"subsample": "max"}, "use one of stride"),
        ("resnet18", {"depth": 3}, "option is 'depth'"),
    ],
)
def test_mistakes_are_named(name, changes, message):
    with pytest.raises(ValueError, match=message):
        models.create(name, rngs=nnx.Rngs(0), **changes)


@pytest.mark.external
@pytest.mark.parametrize("subsample", ["stride", "binomial"])
def test_matches_pytorch_in_both_modes(subsample):
    torch = pytest.importorskip("torch")
    from gaussjax.bench.torch_resnet import TorchResNet

    model, x = small("resnet18", subsample=subsample), ref.noise(4, 9, 12, 3)
    twin, channels_first = TorchResNet(model), torch.from_numpy(x).permute(0, 3, 1, 2)
    ref.assert_close(forward(model, x), twin.eval()(channels_first).detach())
    model.train()
    ref.assert_close(forward(model, x), twin.train()(channels_first).detach(), 1e-4)


@pytest.mark.parametrize("shape", [(8, 8), (7, 10)])
def test_the_exact_preset_is_invariant_to_circular_shifts_at_any_size(shape):
    model, x = small("gaussnet18-exact"), ref.noise(2, *shape, 3)
    ref.assert_close(forward(model, np.roll(x, (1, 3), (1, 2))), forward(model, x))
