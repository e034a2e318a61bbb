"""Settings for the whole process, which a command may change and a library must not."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def prepare_process() -> None:
    """Keeps freed memory for reuse, and compiled programs for the next command."""
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step maps its large buffers afresh, and pays a page fault for every 4 KB.
        libc = ctypes.CDLL(None)
        for option, value in [(_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)]:
            libc.mallopt(option, value)

    import jax
    import platformdirs

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("gaussjax") / "programs"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
