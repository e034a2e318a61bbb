"""Float64 references that share no code with the library: SciPy, and dense matrices."""

import itertools
import math

import numpy as np
from scipy import ndimage, signal

MODES = ["constant", "nearest", "reflect", "mirror", "wrap"]
NUMPY_MODES = dict(zip(MODES, ["constant", "edge", "symmetric", "reflect", "wrap"], strict=True))
TOLERANCE = {"float64": 1e-12, "float32": 1e-5, "bfloat16": 2e-2}
SOBEL = {
    1: [[1]],
    3: [[1 / 4, 1 / 2, 1 / 4], [1 / 2, 0, -1 / 2], [1, -2, 1]],
    5: [
        np.array([1, 4, 6, 4, 1]) / 16,
        np.array([1, 2, 0, -2, -1]) / 8,
        np.array([1, 0, -2, 0, 1]) / 4,
        np.array([1, -2, 0, 2, -1]) / 2,
        [1, -4, 6, -4, 1],
    ],
}


def noise(*shape, seed=0):
    """Values with a large mean, as pixels have: that is what exposes cancellation."""
    return np.random.default_rng(seed).uniform(-0.3, 1, shape).astype(np.float32)


def weights(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def taps(sigma, order=0, radius=None):
    """SciPy's response to an impulse."""
    radius = int(4 * sigma + 0.5) if radius is None else radius
    impulse = signal.unit_impulse(2 * radius + 1, "mid")
    return ndimage.gaussian_filter(impulse, sigma, order, mode="constant", radius=radius)


def bank(sigma, order=2, ndim=2, derivatives="sobel", radius=None):
    def factor(width, n):
        if derivatives == "analytic":
            return width**n * taps(width, n, radius)
        stencil = SOBEL[2 * math.ceil(order / 2) + 1][n]
        return width**n * np.convolve(taps(width, 0, radius), stencil)

    members = [m for m in itertools.product(range(order + 1), repeat=ndim) if sum(m) <= order]
    members.sort(key=lambda m: (sum(m), [-n for n in m]))
    sigmas = np.broadcast_to(sigma, ndim)
    return np.stack([math.prod(np.ix_(*map(factor, sigmas, m, strict=True))) for m in members])


def convolve(x, kernel, mode):
    """Extends the leading axes once, then convolves them with an odd-sized kernel."""
    rest = x.ndim - kernel.ndim
    padded = np.pad(x, [(n // 2,) * 2 for n in kernel.shape] + [(0, 0)] * rest, NUMPY_MODES[mode])
    kernel = kernel.reshape(kernel.shape + (1,) * rest)
    return signal.convolve(padded.astype(np.float64), kernel, "valid")


def operator(kernels, space, mode, strides=1):
    """The basis as dense matrices, `(basis, *output space, input pixels)`."""
    impulses = np.eye(math.prod(space)).reshape(*space, -1)
    grid = tuple(slice(None, None, s) for s in np.broadcast_to(strides, len(space)))
    return np.stack([convolve(impulses, kernel, mode)[grid] for kernel in kernels])


def layer(x, w, kernels, mode, strides=1):
    """The layer on `(batch, *space, channels)`."""
    x = np.moveaxis(np.asarray(x, np.float64), 0, -2)
    grid = tuple(slice(None, None, s) for s in np.broadcast_to(strides, kernels.ndim - 1))
    w = np.asarray(w, np.float64)
    y = sum(convolve(x, kernel, mode)[grid] @ m for kernel, m in zip(kernels, w, strict=True))
    return np.moveaxis(y, -2, 0)


def kernel_norm(w, kernels):
    """The largest ℓ1 norm of an output channel's composed kernel."""
    dense = np.tensordot(kernels, np.asarray(w, np.float64), (0, 0))
    return np.abs(dense).reshape(-1, w.shape[-1]).sum(0).max()


def assert_agrees(actual, expected, norm, x, dtype="float32"):
    """The library's contract: the largest error is within tolerance · ‖kernel‖₁ · max|x|."""
    assert actual.shape == expected.shape
    assert actual.dtype == dtype
    error = np.abs(np.asarray(actual, np.float64) - expected).max()
    assert error <= TOLERANCE[dtype] * norm * np.abs(np.asarray(x, np.float64)).max()


def assert_close(actual, expected, tolerance=1e-5):
    """Compares relative to the largest expected value."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
