"""The reader daemon: every read, from each of the station's readers, goes into the journal."""

import glob
import logging
import math
import select
import sys
import time

import serial

from ringless_device.daemons.daemon import Pulse
from ringless_device.daemons.misreads import Misreads
from ringless_device.daemons.tried_tags import TriedTags
from ringless_device.daemons.wake_signal import wake_camera
from ringless_device.hardware.clock import Clock
from ringless_device.hardware.reader_protocols import protocol_for
from ringless_device.storage.journal import Journal
from ringless_shared.records import Read, read_id
from ringless_shared.settings.station import ReaderSettings

if sys.platform == "win32":
    _PORT_ERRORS = (OSError, ValueError)
else:
    import termios

    _PORT_ERRORS = (OSError, ValueError, termios.error)

log = logging.getLogger(__name__)

_POLL_SECONDS = 1 / 3
_PAUSE_SECONDS = 0.15
_MUTE_SECONDS = 10


class Reader:
    """One reader, which may be unplugged at any time. `fault` says why it cannot be heard."""

    def __init__(self, settings: ReaderSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self.port: serial.Serial | None = None
        self.fault: str | None = None
        self.misreads = Misreads()
        self._tried = self._polled = self._heard = -math.inf

    def reads(self, last: bool = False) -> list[Read]:
        """Whatever has come since the last call. It never waits for more."""
        try:
            if self.port is None and time.monotonic() - self._tried >= 1:
                self._open()
            tags = self._tags(self.port) if self.port else []
        except _PORT_ERRORS as error:
            self.close()
            self.fault, tags = str(error), []
        reads = []
        if tags:
            stamp, name, in_view = self._clock.now(), self._settings.name, self._settings.in_view is not False
            reads = [Read(id=read_id(stamp), stamp=stamp, tag=tag, reader=name, in_view=in_view) for tag in tags]
        if reads and self._protocol.has_checksum:
            return reads
        return self.misreads.sift(reads, time.monotonic()) + (self.misreads.sift([], math.inf) if last else [])

    @property
    def at_rest(self) -> bool:
        """Whether nothing is due from it before more bytes come."""
        return not (self.port and self._protocol.poll) and time.monotonic() - self._heard >= _MUTE_SECONDS

    def close(self) -> None:
        if self.port:
            self.port.close()
        self.port = None

    def _open(self) -> None:
        self._tried, pattern = time.monotonic(), self._settings.port
        ports = [pattern] if pattern.startswith("socket://") else glob.glob(pattern)  # noqa: PTH207 (a whole path)
        if len(ports) != 1:
            raise OSError(f"{len(ports)} serial ports match {pattern}, and there must be one")
        self.port = serial.serial_for_url(ports[0], self._settings.baud, timeout=0, write_timeout=0.2, exclusive=True)
        self._protocol = protocol_for(self._settings)
        # A line takes 20 ms, so whatever comes at once may be the end of one.
        time.sleep(0.05)
        if self.port.in_waiting:
            self._protocol.start_in_mid_line()
        self.port.write(self._protocol.greeting)
        self._heard, self.fault = time.monotonic(), None
        log.info("Reading tags from %s", ports[0])

    def _tags(self, port: serial.Serial) -> list[str]:
        now = time.monotonic()
        if data := port.read(4096):
            self._heard, self.fault = time.monotonic(), None
        elif now - self._heard >= _PAUSE_SECONDS:
            self._protocol.pause()
        if self._protocol.poll and now - self._polled >= _POLL_SECONDS:
            self._polled = now
            port.write(self._protocol.poll)
            if now - self._heard >= _MUTE_SECONDS:
                self.fault = f"the reader on {port.port} does not answer"
        return self._protocol.feed(data, now)


def wait_for_any(readers: list[Reader]) -> None:
    seconds = 0.5 if all(reader.at_rest for reader in readers) else 0.05
    if ports := [reader.port for reader in readers if reader.port]:
        select.select(ports, [], [], seconds)
    else:
        time.sleep(seconds)


def run(settings: list[ReaderSettings], journal: Journal, clock: Clock, pulse: Pulse) -> None:
    readers, reported = [Reader(reader, clock) for reader in settings], None
    tried = TriedTags(journal)
    try:
        while True:
            for reader in readers:
                if reads := tried.sift(reader.reads()):
                    journal.add(*reads)
                    wake_camera(journal.folder)
                journal.count_dropped("misreads of a tag passed over", reader.misreads.caught)
                reader.misreads.caught = 0
            faults = "; ".join(reader.fault for reader in readers if reader.fault)
            if faults != reported:
                reported = faults
                if faults:
                    log.warning("No reader (%s); trying again", faults)
                journal.set_fault("ports", faults or None)
                journal.set_notes(reader=", ".join(str(reader.port.port) for reader in readers if reader.port) or None)
            pulse()
            wait_for_any(readers)
    finally:
        for reader in readers:
            journal.add(*tried.sift(reader.reads(last=True)))
