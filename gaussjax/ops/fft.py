"""Convolution with any kernel, by FFT."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from scipy.fft import next_fast_len

from gaussjax.ops.arguments import Axes, as_floats, resolve_axes, working_dtype
from gaussjax.ops.borders import Mode, check_mode, extend


def fft_convolve(
    x: ArrayLike, kernel: ArrayLike, *, axes: Axes = None, mode: Mode = "reflect"
) -> jax.Array:
    """Convolves along `axes` by FFT, with the numbers of `scipy.ndimage.convolve`.

    Args:
        x: An array of any rank.
        kernel: One axis for each of `axes`, in their order, centred on index `size // 2`. It may
            be larger than `x`.
        axes: The axes to convolve; all of them by default.
        mode: Border rule: `constant`, `nearest`, `reflect`, `mirror` or `wrap`.

    Returns:
        An array with the shape and floating type of `x`.
    """
    x, kernel = as_floats(x), as_floats(kernel)
    axes = resolve_axes(axes, x.ndim)
    check_mode(mode)
    if kernel.ndim != len(axes) or kernel.size == 0:
        raise ValueError(
            f"The kernel has shape {kernel.shape} for axes {axes}; "
            "give it one non-empty axis for each."
        )
    return _convolve(x, kernel, axes, mode) if axes and x.size != 0 else x


@functools.partial(jax.jit, static_argnames=("axes", "mode"))
def _convolve(x: jax.Array, kernel: jax.Array, axes: tuple[int, ...], mode: Mode) -> jax.Array:
    dtype = working_dtype(x.dtype)
    extended = x.astype(dtype)
    for axis, width in zip(axes, kernel.shape, strict=True):
        extended = extend(extended, axis, (width - 1) // 2, width // 2, mode)
    last = tuple(range(x.ndim - len(axes), x.ndim))
    extended = jnp.moveaxis(extended, axes, last)
    sizes = [next_fast_len(extended.shape[axis], real=True) for axis in last]
    response = jnp.fft.rfftn(kernel.astype(dtype), sizes)
    spectrum = jnp.fft.rfftn(extended, sizes, last)
    result = jnp.fft.irfftn(spectrum * lax.broadcast_to_rank(response, x.ndim), sizes, last)
    valid = [slice(n - 1, n - 1 + x.shape[a]) for a, n in zip(axes, kernel.shape, strict=True)]
    return jnp.moveaxis(result[..., *valid], last, axes).astype(x.dtype)
