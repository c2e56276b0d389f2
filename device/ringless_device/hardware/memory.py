"""How much memory this process takes."""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple


class MemoryUse(NamedTuple):
    """In bytes."""

    now: int
    peak: int
    installed: int


def memory_use() -> MemoryUse | None:
    """None off Linux, where a station is only simulated."""
    if sys.platform == "linux":
        kilobytes = dict(re.findall(rb"(Vm\w+):\s+(\d+)", Path("/proc/self/status").read_bytes()))
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return MemoryUse(1024 * int(kilobytes[b"VmRSS"]), 1024 * int(kilobytes[b"VmHWM"]), installed)
    return None
