"""The reader wakes the camera, which would otherwise spend the battery asking the journal for news."""

import select
import socket
from contextlib import suppress
from pathlib import Path


def _address(data: Path) -> str:
    """In Linux's abstract namespace, so nothing is left on the card."""
    folder = data.stat()
    return f"\0ringless-{folder.st_dev}-{folder.st_ino}"


def wake_camera(data: Path) -> None:
    """It never waits. A camera that misses it finds the read at its next glimpse."""
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as wire:
        wire.sendto(b"", socket.MSG_DONTWAIT, _address(data))


class WakeSignal:
    def __init__(self, data: Path) -> None:
        self._wire = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._wire.bind(_address(data))

    def wait(self, seconds: float) -> bool:
        """Whether the reader signalled, now or since the last wait."""
        if signalled := bool(select.select([self._wire], [], [], seconds)[0]):
            self._wire.recv(1)
        return signalled
