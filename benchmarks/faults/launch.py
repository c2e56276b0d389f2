"""Runs one of Ringless's programs with a wall clock that the fault harness can move, and perhaps a planted bug.

usage: launch.py CLOCK_FILE BUG PACKAGE ARGUMENTS...
"""

import mmap
import os
import runpy
import socket
import struct
import sys
import time
from pathlib import Path


def _vary_the_pictures() -> None:
    """So that one picture stored for another would be noticed."""
    from ringless_device.hardware.camera import FileCamera

    capture = FileCamera.capture

    def varied(camera: FileCamera) -> tuple[bytes, object]:
        jpeg, stamp = capture(camera)
        return jpeg + os.urandom(70_000), stamp

    FileCamera.capture = varied


def _fit_a_microphone() -> None:
    """It gives noise in real time. Recordings are a second long, so that faults fall on many of them."""
    import numpy as np

    from ringless_device.daemons import recorder
    from ringless_device.hardware import microphone
    from ringless_device.hardware.clock import Clock

    class Hiss:
        def __init__(self, _settings: object, clock: Clock) -> None:
            self._clock, self._random = clock, np.random.default_rng()

        def open(self) -> int:
            return 8000

        def read(self) -> microphone.Block:
            stamp = self._clock.now()
            time.sleep(0.25)
            return microphone.Block(self._random.normal(0, 0.1, 2000).astype(np.float32), stamp)

        def close(self) -> None:
            """It holds no device."""

    microphone.SoundCard, recorder.RECORDING_SECONDS = Hiss, 1


def _give_up_on_peers_sooner() -> None:
    """The kernel fails a connection whose peer takes nothing after a second, where it would wait 15 minutes."""
    listen = socket.socket.listen

    def impatient(listener: socket.socket, *backlog: int) -> None:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000)
        listen(listener, *backlog)

    socket.socket.listen = impatient


def _plant_early_receipts() -> None:
    """The server confirms reads, and keeps them in memory for a while before it stores them."""
    from ringless_server.db import schema
    from ringless_server.ingest import storing

    add_new, waiting = storing.add_new, []

    def later(connection: object, table: object, rows: list[object]) -> None:
        if table is schema.reads:
            waiting.append(rows)
            rows = waiting.pop(0) if len(waiting) > 1 else []
        add_new(connection, table, rows)

    storing.add_new = later


def _plant_blind_trust() -> None:
    """The server checks neither a chunk's CRC nor a file's hash."""
    from ringless_shared.io import durable
    from ringless_shared.protocol import transfer

    class Anything(str):
        def __ne__(self, _: object) -> bool:
            return False

    unpack, sha256 = transfer.Chunk.unpack, durable.sha256
    transfer.Chunk.unpack = lambda payload: unpack(transfer.zlib.crc32(payload[4:]).to_bytes(4) + payload[4:])
    durable.sha256 = lambda path: Anything(sha256(path))


BUGS = {"early receipts": _plant_early_receipts, "blind trust": _plant_blind_trust}

if __name__ == "__main__":
    _, clock_file, bug, *sys.argv = sys.argv
    with Path(clock_file).open("rb") as file:
        offset = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
    true_time = time.time
    time.time = lambda: true_time() + struct.unpack("d", offset)[0]
    if sys.argv[1] == "camera":
        _vary_the_pictures()
    if sys.argv[1] == "recorder":
        _fit_a_microphone()
    if sys.argv[1] == "broker":
        _give_up_on_peers_sooner()
    if sys.argv[1] == "serve" and bug:
        BUGS[bug]()
    runpy.run_module(sys.argv[0], run_name="__main__")
