"""Locks between the daemons: on the journal, and to say that a daemon or a task is at work.

Windows, where a station is only ever simulated, has no shared locks. Exclusive ones stand in for them there.
"""

import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ringless_shared.errors import RinglessError


def hold(data: Path, name: str, seconds: float = 1) -> AbstractContextManager[object]:
    """It waits a moment, since `is_held` takes the lock too."""
    try:
        return FileLock(data / f"{name}.lock").acquire(timeout=seconds)
    except Timeout:
        raise RinglessError(f"a {name} is already running on {data}") from None


if sys.platform == "win32":

    def is_held(data: Path, name: str) -> bool:
        if not (data / f"{name}.lock").exists():
            return False
        try:
            with FileLock(data / f"{name}.lock").acquire(timeout=0.01, poll_interval=0.002):
                return False
        except Timeout:
            return True

    class FolderLock:
        def __init__(self, folder: Path) -> None:
            self._lock = FileLock(folder / "folder.lock")

        def held(self, shared: bool) -> AbstractContextManager[object]:
            return self._lock.acquire(poll_interval=0.001)

else:
    import fcntl

    def is_held(data: Path, name: str) -> bool:
        """With a shared lock, so that two who ask at once do not see each other."""
        try:
            with (data / f"{name}.lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    class FolderLock:
        """On the folder itself, so that it needs no space on a full card."""

        def __init__(self, folder: Path) -> None:
            self._handle = os.open(folder, os.O_RDONLY)
            weakref.finalize(self, os.close, self._handle)

        @contextmanager
        def held(self, shared: bool) -> Iterator[None]:
            fcntl.flock(self._handle, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._handle, fcntl.LOCK_UN)
