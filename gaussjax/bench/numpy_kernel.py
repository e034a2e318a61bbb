"""The rival of `kernels.gram`, with its default settings, for square grey images."""

import os
from typing import Any

import numpy as np
import threadpoolctl

from gaussjax.kernels.operators import pooling_matrix

_BANDWIDTH = 0.6


class NumPyKernel:
    """The recursion in float32, vectorised over positions, with each image's norms cached.

    It takes one pair at a time, whose tables fit the cache. If `tuned`, it also has `gram`'s
    shortcuts: a matrix product of patches at the start, and one weighted sum at the end.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, *, tuned: bool) -> None:
        self.libraries = threadpoolctl.ThreadpoolController()
        self.tuned, self.first = tuned, np.asarray(pooling_matrix(x.shape[1], 2, "start"))
        self.last = np.asarray(pooling_matrix(len(self.first), 5, "start"))
        self.weights = np.kron(self.last.T @ self.last, self.last.T @ self.last)
        self.x, self.y = (list(map(self._with_norms, side[..., 0])) for side in (x, y))

    def __call__(self) -> np.ndarray:
        with self.libraries.limit(limits=os.cpu_count(), user_api="blas"):  # commands allow it 1
            return np.array([[self._pair(a, b) for b in self.y] for a in self.x])

    def _with_norms(self, image: np.ndarray) -> tuple:
        first = np.sqrt(self._products(image, image).diagonal())
        return image, first, np.sqrt(self._second((image, first), (image, first)).diagonal())

    def _pair(self, x: tuple, y: tuple) -> float:
        table = _mapped(self._second(x, y), x[2], y[2])
        return np.vdot(table, self.weights) if self.tuned else _pooled(table, self.last).trace()

    def _second(self, x: tuple, y: tuple) -> np.ndarray:
        return _patch_sums(_pooled(_mapped(self._products(x[0], y[0]), x[1], y[1]), self.first))

    def _products(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if not self.tuned:
            return _patch_sums(np.outer(x, y))
        a, b = (np.lib.stride_tricks.sliding_window_view(np.pad(z, 1), (3, 3)) for z in (x, y))
        return a.reshape(-1, 9) @ (b.reshape(-1, 9).T / 9)


def _patch_sums(table: np.ndarray) -> np.ndarray:
    n = round(len(table) ** 0.5)
    t: Any = np.pad(table.reshape(n, n, n, n), 1)
    t = t[:-2, :, :-2] + t[1:-1, :, 1:-1] + t[2:, :, 2:]
    return (t[:, :-2, :, :-2] + t[:, 1:-1, :, 1:-1] + t[:, 2:, :, 2:]).reshape(n * n, -1) / 9


def _mapped(products: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.outer(first, second)
    return lengths * np.exp((products / np.maximum(lengths, 1e-12) - 1) / _BANDWIDTH**2)


def _pooled(table: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    for _ in range(4):
        table = table.reshape(matrix.shape[1], -1).T @ matrix.T
    return table.reshape(len(matrix) ** 2, -1)
