"""Settings for the whole process, which a command may change and a library must not."""

import ctypes
import logging
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_CLUSTER = ("num_processes", "process_id")


def prepare_process() -> None:
    """Keeps freed memory and compiled programs for reuse, and joins any other hosts."""
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step maps its large buffers afresh, and pays a page fault for every 4 KB.
        libc = ctypes.CDLL(None)
        for option, value in [(_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)]:
            libc.mallopt(option, value)

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs at length what it then raises

    import jax
    import platformdirs
    import scipy.linalg  # noqa: F401  JAX uses its LAPACK, which must be loaded to be limited
    import threadpoolctl

    threadpoolctl.threadpool_limits(1, "blas")  # its threads would spin while XLA's work

    if "JAX_COORDINATOR_ADDRESS" in os.environ:
        jax.config.update("jax_enable_compilation_cache", False)  # with it, JAX 0.12 hosts hang
        # JAX finds these two itself under Slurm, Open MPI and Kubernetes, and on TPU pods.
        given = {name: os.environ.get(f"JAX_{name.upper()}") for name in _CLUSTER}
        jax.distributed.initialize(**{name: int(text) for name, text in given.items() if text})  # type: ignore
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("gaussjax") / "programs"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def is_first_host() -> bool:
    """Tells whether this is the one process of a cluster that writes results."""
    import jax

    return jax.process_index() == 0
