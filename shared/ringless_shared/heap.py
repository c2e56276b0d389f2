"""glibc hands each large buffer back to the kernel and faults it in again, which can halve a network's speed."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed(megabytes: int = 2000) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
