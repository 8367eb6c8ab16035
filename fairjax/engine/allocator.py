"""A setting of the C library that convolutional networks need on a CPU."""

import ctypes
import platform

# The parameters of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def reuse_freed_memory() -> None:
    """Keeps freed memory in the process. Call it before JAX first uses a device.

    XLA frees its large buffers after every step. glibc would hand them back to the system, which
    then has to clear each page again for the next step. Other C libraries are left as they are.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        # Threads' own arenas cannot hold a large buffer, and would map it afresh.
        for parameter, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, -1)):
            mallopt(parameter, value)
