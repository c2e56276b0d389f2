"""The station's sense of time."""

import sys
import time
import uuid
from pathlib import Path
from typing import Protocol

from ringless_shared.frozen import Frozen
from ringless_shared.records import Stamp, TimeSource

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
NETWORK_TIME = Path("/run/systemd/timesync/synchronized")


class Clock(Protocol):
    def now(self) -> Stamp: ...

    def rest(self, seconds: float) -> None:
        """Wait for about this long."""


class Anchor(Frozen):
    """In one boot, UTC is the monotonic time plus `offset`. It was learnt at `utc`."""

    boot: str
    offset: float
    source: TimeSource
    utc: float


class SystemClock:
    """Linux's monotonic clock and boot id are the same in every daemon, so their stamps compare.

    Time from the server or an RTC reaches them through a file in the data folder, so none needs to set the clock.
    """

    def __init__(self, data: Path) -> None:
        # Elsewhere a station is only simulated, and its records carry the replay's own clock.
        self.boot = uuid.UUID(_BOOT_ID.read_text(encoding="ascii").strip()).hex if sys.platform == "linux" else "0" * 32
        self.file = data / "clock.json"

    def last_anchor(self) -> Anchor | None:
        try:
            return Anchor.model_validate_json(self.file.read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def anchor(self) -> Anchor | None:
        anchor = self.last_anchor()
        return anchor if anchor and anchor.boot == self.boot else None

    def source(self) -> TimeSource | None:
        return "network" if NETWORK_TIME.exists() else anchor.source if (anchor := self.anchor()) else None

    def now(self) -> Stamp:
        network, monotonic = NETWORK_TIME.exists(), time.monotonic()
        anchor = None if network else self.anchor()
        utc = monotonic + anchor.offset if anchor else time.time()
        return Stamp(utc=utc, boot=self.boot, monotonic=monotonic, synchronised=network or anchor is not None)

    def rest(self, seconds: float) -> None:
        time.sleep(seconds)
