"""From pixels to a network's input."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax

_FIT_VALUES = 2**25  # about 10,000 CIFAR images


class Standardize(nnx.Module):
    """Centres and scales each channel of pixels in [0, 1]; `uint8` pixels are divided by 255 first.

    The statistics are saved with the model but not trained. Until `fit`, they are 0.5 and 0.25.
    """

    def __init__(self, channels: int) -> None:
        self.mean = nnx.Variable(jnp.full(channels, 0.5, jnp.float32))
        self.std = nnx.Variable(jnp.full(channels, 0.25, jnp.float32))

    def fit(self, images: np.ndarray) -> None:
        """Takes the statistics from evenly spaced training images."""
        sample = np.asarray(as_pixels(images[:: 1 + images.size // _FIT_VALUES], len(self.mean)))
        pixels = sample.reshape(-1, sample.shape[-1])
        mean, std = pixels.mean(0, dtype=np.float64), pixels.std(0, dtype=np.float64)
        self.mean[...] = jnp.asarray(mean, jnp.float32)
        self.std[...] = jnp.asarray(np.where(std > 1e-6, std, 1), jnp.float32)

    def __call__(self, images: jax.Array) -> jax.Array:
        mean, std = (lax.broadcast_to_rank(v[...], images.ndim) for v in (self.mean, self.std))
        return (as_pixels(images, len(self.mean)) - mean) / std


def as_pixels(images: jax.Array | np.ndarray, channels: int) -> jax.Array | np.ndarray:
    """Checks a model's input, and divides `uint8` by 255."""
    if images.shape[-1:] != (channels,):
        raise ValueError(
            f"The images have shape {images.shape}, but the model takes {channels} "
            "channel(s); put channels last, or create the model with in_channels."
        )
    if images.dtype == np.uint8:
        return images / np.float32(255)
    if not jnp.issubdtype(images.dtype, jnp.floating):
        raise ValueError(f"The images are {images.dtype}; use floats in [0, 1], or uint8.")
    return images
