"""Learning the time: from the network if there is one, else the server or a phone, else a real-time clock."""

import subprocess
import time
import uuid
from pathlib import Path

from ringless_device.daemons.health import sysfs_number
from ringless_device.hardware.clock import Anchor, SystemClock
from ringless_device.storage.journal import Journal
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol.messages import Time
from ringless_shared.records import ClockFix, Stamp, TimeSource

RTCS = Path("/sys/class/rtc")

_EARLIEST = 1_767_225_600
"""The start of 2026. An RTC that was never set, or has lost its battery, says 1970 or 2000."""

_LONGEST_ANSWER_SECONDS = 10
_TRUSTED_SECONDS = 86_400


def _could_be_drift(step: float, monotonic: float) -> bool:
    return abs(step) <= 60 + 1e-4 * monotonic


def _outlasts_a_power_cut(rtc: Path) -> bool:
    """A Pi 5 has an RTC whether or not it has a battery, and gives the battery's microvolts."""
    microvolts = sysfs_number(rtc / "battery_voltage")
    return microvolts is None or microvolts > 1_500_000


def rtc_times() -> dict[str, float | None]:
    """By device. One that knows it has stopped cannot be read."""
    times: dict[str, float | None] = {}
    for rtc in filter(_outlasts_a_power_cut, sorted(RTCS.glob("rtc*"))):
        seconds = sysfs_number(rtc / "since_epoch")
        times[rtc.name] = None if seconds is None else seconds + 0.5
    return times


def rtc_time(clock: SystemClock) -> float | None:
    """None unless an RTC gives a time that could be true."""
    earliest = last.utc - 60 if (last := clock.last_anchor()) else _EARLIEST
    # One that was added comes last, and keeps better time than a Pi 5's own.
    return next((utc for utc in reversed(rtc_times().values()) if utc and utc >= earliest), None)


def set_rtcs(clock: SystemClock) -> None:
    """So that the next boot knows the time with no network."""
    failed: list[str] = []
    if clock.source() in ("network", "server", "phone"):
        for name, utc in rtc_times().items():
            if utc is None or abs(utc - clock.now().utc) > 2:
                date = time.strftime("%F %T", time.gmtime(round(clock.now().utc)))
                command = ["/sbin/hwclock", "--set", "--utc", "--noadjfile", f"--rtc=/dev/{name}", f"--date={date}"]
                if subprocess.run(command, env={"TZ": "UTC"}).returncode:
                    failed.append(name)
    if failed:
        raise RinglessError(f"the real-time clock {failed[0]} could not be set")


class Timekeeper:
    def __init__(self, journal: Journal, clock: SystemClock) -> None:
        self._journal, self._clock = journal, clock
        self._heard = -float("inf")

    def check_sources(self) -> None:
        anchor, now = self._clock.anchor(), time.monotonic()
        if self._clock.source() == "network":
            self._learn("network", time.time() - now, 1)
        # An RTC keeps better time than the Pi, but cannot overrule what the server or a phone has lately said.
        elif (
            now - self._heard > _TRUSTED_SECONDS
            and not (anchor and anchor.source == "phone" and now + anchor.offset - anchor.utc < _TRUSTED_SECONDS)
            and (utc := rtc_time(self._clock))
            and (anchor is None or _could_be_drift(utc - now - anchor.offset, now))
        ):
            self._learn("rtc", utc - now, 2)

    def hear(self, answer: Time) -> None:
        now = time.monotonic()
        delay = now - answer.asked
        if answer.utc and 0 <= delay <= _LONGEST_ANSWER_SECONDS and self._clock.source() != "network":
            self._heard = now
            self._learn("server", answer.utc + delay / 2 - now, 0.5 + delay / 2)

    def take_from_a_phone(self, utc: float) -> None:
        if (source := self._clock.source()) in ("network", "server"):
            raise RinglessError(f"The station has the time from the {source}, and keeps that.")
        if utc < _EARLIEST:
            raise RinglessError("The phone's own date is wrong.")
        self._learn("phone", utc - time.monotonic(), 0)

    def _learn(self, source: TimeSource, offset: float, tolerance: float) -> None:
        before, now = self._clock.anchor(), time.monotonic()
        step = offset - (before.offset if before else time.time() - now)
        if before and before.source == source and abs(step) <= tolerance:
            return
        if before is None or not _could_be_drift(step, now):
            stamp = Stamp(utc=now + offset, boot=self._clock.boot, monotonic=now, synchronised=True)
            self._journal.add(ClockFix(id=uuid.uuid4().hex, stamp=stamp, source=source, step=step))
        anchor = Anchor(boot=self._clock.boot, offset=offset, source=source, utc=now + offset)
        durable.write(self._clock.file, anchor.model_dump_json().encode())
