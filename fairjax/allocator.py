"""A setting of the C library that convolutional networks need on a CPU."""

import ctypes
import os
import platform

# The parameters of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def forgo_arrow_thread() -> None:
    """Lets `reuse_freed_memory` come after pyarrow's import, if this comes before it.

    That import starts a thread for an allocator that pyarrow does not use by default.
    """
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")


def reuse_freed_memory() -> None:
    """Keeps freed memory in the process. Call it before pyarrow or JAX starts any thread.

    XLA frees its large buffers after every step. glibc would hand them back to the system, which
    then has to clear each page again for the next step. Other C libraries are left as they are.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    import jax

    mallopt = ctypes.CDLL(None).mallopt
    # An arena that a thread has opened stays in use, and maps each large buffer afresh.
    mallopt(_ARENA_MAX, 1)
    if jax.default_backend() == "cpu":
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, -1)
