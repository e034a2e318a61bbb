"""Settings shared by the tests and the doctests."""

import os

import jax
import pytest
from hypothesis import settings

collect_ignore = ["gaussjax/bench/torch_resnet.py", "gaussjax/bench/torch_vgg.py"]  # optional rival

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")  # accelerators round by default

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_caches(tmp_path_factory):
    """Keeps the tests out of the user's caches, and lets them share compiled programs."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ["XDG_CACHE_HOME"] = str(root / "cache")
    os.environ["GAUSSJAX_DATA"] = str(root / "data")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(shared / "programs")
    jax.config.update("jax_compilation_cache_dir", str(shared / "programs"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
