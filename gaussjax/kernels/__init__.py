"""The multilayer kernel representation Φ, exactly and by projection. Pure functions."""

from gaussjax.kernels.anchors import random_patches, spherical_kmeans
from gaussjax.kernels.dot_products import Kappa, kernel_map, patch_kernel
from gaussjax.kernels.exact import distances, gram
from gaussjax.kernels.homogeneous import (
    Activation,
    c_sigma_squared,
    homogeneous_cnn,
    homogeneous_conv,
    rkhs_norm_bound,
)
from gaussjax.kernels.nystrom import ckn_conv, inverse_sqrt, nystrom
from gaussjax.kernels.operators import extract_patches, lift, pool, recover
from gaussjax.kernels.regression import ridge
from gaussjax.kernels.whitening import whiten

__all__ = [
    "Activation",
    "Kappa",
    "c_sigma_squared",
    "ckn_conv",
    "distances",
    "extract_patches",
    "gram",
    "homogeneous_cnn",
    "homogeneous_conv",
    "inverse_sqrt",
    "kernel_map",
    "lift",
    "nystrom",
    "patch_kernel",
    "pool",
    "random_patches",
    "recover",
    "ridge",
    "rkhs_norm_bound",
    "spherical_kmeans",
    "whiten",
]
