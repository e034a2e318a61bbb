import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from gaussjax import gauss_conv
from gaussjax.nn import GaussConv
from tests import reference as ref


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_equals_a_flax_convolution_with_its_dense_kernel(ndim):
    shared = {"strides": 2, "feature_group_count": 2, "rngs": nnx.Rngs(0)}
    shared["bias_init"] = nnx.initializers.constant(0.5)
    layer = GaussConv(4, 6, sigma=0.6, ndim=ndim, **shared)
    kernel = layer.dense_kernel()
    dense = nnx.Conv(4, 6, kernel.shape[:ndim], padding=3, kernel_init=lambda *_: kernel, **shared)
    x = ref.noise(2, 3, *(6, 7, 8)[:ndim], 4)
    ref.assert_close(layer(x), dense(x))


def test_follows_flax_in_types_and_initialisers():
    ones = nnx.initializers.ones
    options = {"use_bias": False, "kernel_init": ones, "precision": "highest", "rngs": nnx.Rngs(0)}
    x = ref.noise(5, 5, 2)
    mixed = GaussConv(2, 3, dtype=jnp.bfloat16, **options)
    assert (mixed(x).dtype, mixed.kernel.dtype, mixed.bias) == (jnp.bfloat16, jnp.float32, None)
    small = GaussConv(2, 3, param_dtype=jnp.bfloat16, **options)
    assert small.kernel.dtype == jnp.bfloat16
    ref.assert_close(small(x), gauss_conv(x, np.ones((6, 2, 3)), 0.763))


def test_sigma_is_a_parameter_only_on_request():
    fixed = GaussConv(1, 1, rngs=nnx.Rngs(0))
    learned = GaussConv(1, 1, sigma=(1.0, 2.0), learn_sigma=True, rngs=nnx.Rngs(0))
    assert set(nnx.state(fixed, nnx.Param)) == {"kernel", "bias"}
    assert set(nnx.state(learned, nnx.Param)) == {"kernel", "bias", "log_sigma"}
    np.testing.assert_allclose(learned.sigma, (1, 2), rtol=1e-6)
    assert learned.radius == (8, 16)


def test_learned_sigma_finds_the_width_of_a_blur():
    ones = nnx.initializers.ones
    layer = GaussConv(1, 1, sigma=1, order=0, learn_sigma=True, kernel_init=ones, rngs=nnx.Rngs(0))
    x = ref.noise(4, 12, 12, 1)
    target = ref.layer(x, np.ones((1, 1, 1)), ref.bank(1.6, order=0), "constant")
    optimizer = nnx.Optimizer(layer, optax.adam(0.03), wrt=nnx.Param)

    @nnx.jit
    def step(layer, optimizer):
        optimizer.update(layer, nnx.grad(lambda m: jnp.mean((m(x) - target) ** 2))(layer))

    for _ in range(250):
        step(layer, optimizer)
    assert layer.sigma == pytest.approx(1.6, abs=0.02)


def test_works_inside_a_linen_model():
    class Model(linen.Module):
        @linen.compact
        def __call__(self, x):
            return nnx.bridge.to_linen(GaussConv, 2, 3, sigma=1.0, name="gauss")(x)

    x = ref.noise(1, 5, 5, 2)
    variables = Model().init(jax.random.key(0), x)
    kernel = linen.meta.unbox(variables)["params"]["gauss"]["kernel"]
    ref.assert_close(Model().apply(variables, x), gauss_conv(x, kernel, 1.0))


@pytest.mark.parametrize(
    "options",
    [{"sigma": -1}, {"mode": "SAME"}, {"method": "x"}, {"feature_group_count": 2}, {"ndim": 0}],
)
def test_mistakes_are_caught_at_construction(options):
    with pytest.raises(ValueError, match="; use"):
        GaussConv(3, 4, rngs=nnx.Rngs(0), **options)
