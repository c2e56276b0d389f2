"""Saying, with a lock file in the data folder, that a daemon or a task is at work."""

import fcntl
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from ringless_shared.errors import RinglessError


def hold(data: Path, name: str, seconds: float = 1) -> AbstractContextManager[object]:
    """It waits a moment, since `is_held` takes the lock too."""
    try:
        return FileLock(data / f"{name}.lock").acquire(timeout=seconds)
    except Timeout:
        raise RinglessError(f"a {name} is already running on {data}") from None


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
