"""A setting of the C library that convolutional networks need on a CPU."""

import ctypes
import platform

import jax

# The parameters of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def reuse_freed_memory() -> None:
    """Keeps freed memory in the process. Call it before JAX first uses a device.

    XLA frees its large buffers after every step. glibc would hand them back to the system, which
    then has to clear each page again for the next step. Other C libraries are left as they are.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    # Threads' own arenas would map a large buffer afresh, so this comes before XLA starts any.
    mallopt(_ARENA_MAX, 1)
    if jax.default_backend() == "cpu":
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, -1)
