"""Memory allocator and kernel cache settings for computing on a CPU."""

import ctypes
import os
import platform

import psutil

# Parameter numbers of glibc's mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_TRIM_THRESHOLD_BYTES = 3.5 * 2**30
_KERNEL_CACHE_CAPACITY = 32


def configure_cpu_memory() -> None:
    """Make glibc reuse freed memory, and bound oneDNN's kernel caches.

    By default glibc unmaps each large tensor, so that the next allocation page-faults again. Batch shapes seldom
    repeat, so cached kernels mostly waste memory; oneDNN and torch read their limits on first use.
    """
    if _uses_glibc():
        for parameter, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(parameter, value)
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_KERNEL_CACHE_CAPACITY))


def trim_heap() -> None:
    """Call `malloc_trim` when private RSS exceeds `_TRIM_THRESHOLD_BYTES`, to bound heap fragmentation."""
    if _uses_glibc():
        memory = psutil.Process().memory_info()
        if memory.rss - memory.shared > _TRIM_THRESHOLD_BYTES:
            ctypes.CDLL(None).malloc_trim(0)


def _uses_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
