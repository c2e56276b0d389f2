"""Telling systemd that a service is up, and still getting its work done."""

import os
import socket
import sys
from contextlib import suppress


def notify(state: str) -> None:
    """Does nothing outside systemd."""
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(OSError):
            line.sendto(
                state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", 1) if address[0] == "@" else address
            )
