"""The reader wakes the camera, which would otherwise spend the battery asking the journal for news."""

import select
import socket
import sys
from contextlib import suppress
from pathlib import Path

from ringless_shared.errors import RinglessError


def _address(data: Path) -> str:
    """In Linux's abstract namespace, so nothing is left on the card."""
    folder = data.stat()
    return f"\0ringless-{folder.st_dev}-{folder.st_ino}"


def _socket() -> socket.socket:
    if sys.platform == "linux":
        return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    raise RinglessError("a station's camera runs only on Linux. Here, use `ringless-station replay`.")


def wake_camera(data: Path) -> None:
    """It never waits. A camera that misses it finds the read at its next glimpse."""
    if sys.platform == "linux":  # Elsewhere a replay cues the camera.
        with suppress(OSError), _socket() as wire:
            wire.sendto(b"", socket.MSG_DONTWAIT, _address(data))


class WakeSignal:
    def __init__(self, data: Path) -> None:
        self._wire = _socket()
        self._wire.bind(_address(data))

    def wait(self, seconds: float) -> bool:
        """Whether the reader signalled, now or since the last wait."""
        if signalled := bool(select.select([self._wire], [], [], seconds)[0]):
            self._wire.recv(1)
        return signalled
