"""Batch norm, folded away for inference."""

import jax
from flax import nnx
from jax import lax

from gaussjax.models.resnet import ConvNorm


def fold_batch_norm[Model: nnx.Module](model: Model) -> Model:
    """Returns a copy for inference, with each batch norm merged into the convolution before it.

    The copy gives the logits of `model` in evaluation mode. `model` is left untouched.
    """
    folded = nnx.clone(model)
    for unit in [unit for _, unit in nnx.iter_modules(folded) if isinstance(unit, ConvNorm)]:
        conv, norm = unit.conv, unit.norm
        if norm is None:
            continue
        assert norm.scale is not None and norm.bias is not None
        gain = norm.scale[...] * lax.rsqrt(norm.var[...] + norm.epsilon)
        bias: jax.Array | float = 0.0 if conv.bias is None else conv.bias[...]
        conv.kernel[...] *= lax.broadcast_to_rank(gain, conv.kernel.ndim)
        conv.bias = nnx.data(nnx.Param((bias - norm.mean[...]) * gain + norm.bias[...]))
        if isinstance(conv, nnx.Conv):
            conv.use_bias = True
        unit.norm = None
    return folded
