"""What the set-up page shows and does, from one press of the button until the page closes."""

import time
from pathlib import Path
from typing import Self

from pydantic import model_validator

from ringless_device.daemons.timekeeper import Timekeeper
from ringless_device.diagnostics.checks import Checks, Finding
from ringless_device.diagnostics.report import report
from ringless_device.hardware.clock import SystemClock
from ringless_device.phone.live_view import LiveView, live_view
from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import FoundBirds, LastTag, LiveFeed, SoundLevel
from ringless_device.updates.settings_changes import Changes
from ringless_shared.frozen import Frozen
from ringless_shared.records import Region, Seconds, Stamp

IDLE_SECONDS, LONGEST_SECONDS = 300, 1800
_FINDINGS_SECONDS, _RESTART_SECONDS = 5, 30


class State(Frozen):
    name: str
    daemons: list[str]
    seconds_left: float
    now: Stamp
    perch: Region
    view: str | None
    """It differs for each new picture."""

    sharpness: float | None
    birds: FoundBirds | None
    tag: LastTag | None
    level: SoundLevel | None
    findings: list[Finding]


class NewPerch(Frozen):
    perch: Region

    @model_validator(mode="after")
    def _lies_in_the_picture(self) -> Self:
        left, top, width, height = self.perch
        if min(width, height) < 0.05 or max(left + width, top + height) > 1.001:
            raise ValueError("the perch must lie within the picture, and span a twentieth of it or more")
        return self


class PhoneTime(Frozen):
    utc: Seconds


class Session:
    """Each request comes on a thread of its own, and so opens the journal anew."""

    def __init__(self, changes: Changes, data: Path) -> None:
        self._changes, self._data = changes, data
        self._feed = LiveFeed(data)
        self._used = time.monotonic()
        self._latest_end = self._used + LONGEST_SECONDS
        self.has_a_phone = False
        self._view: tuple[int, LiveView] | None = None
        self._findings, self._checked = list[Finding](), -float("inf")

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= min(self._used + IDLE_SECONDS, self._latest_end)

    def note_use(self) -> None:
        self._used, self.has_a_phone = time.monotonic(), True

    def view(self) -> LiveView | None:
        if (number := self._feed.view_number()) and (self._view is None or self._view[0] != number):
            self._view = number, live_view(self._feed.view.read_bytes(), self._changes.settings().camera.perch)
        return self._view[1] if self._view else None

    def state(self) -> State:
        settings, view = self._changes.settings(), self.view()
        if time.monotonic() - self._checked >= _FINDINGS_SECONDS:
            self._findings, self._checked = Checks(settings, Journal(self._data)).findings(), time.monotonic()
        return State(
            name=settings.name,
            daemons=settings.daemons,
            seconds_left=self._latest_end - time.monotonic(),
            now=SystemClock(self._data).now(),
            perch=settings.camera.perch,
            view=str(self._view[0]) if self._view else None,
            sharpness=view.sharpness if view else None,
            birds=self._feed.latest(FoundBirds, 10),
            tag=self._feed.latest(LastTag, LONGEST_SECONDS),
            level=self._feed.latest(SoundLevel, 3),
            findings=self._findings,
        )

    def report(self) -> str:
        settings, journal = self._changes.settings(), Journal(self._data)
        return report(settings, journal, Checks(settings, journal).findings())

    def set_perch(self, new: NewPerch) -> None:
        self._changes.set_at_the_station("camera.perch", [round(share, 3) for share in new.perch])
        # The daemons now start again, which is no fault.
        self._checked = time.monotonic() + _RESTART_SECONDS

    def set_clock(self, phone: PhoneTime) -> None:
        Timekeeper(Journal(self._data), SystemClock(self._data)).take_from_a_phone(phone.utc)
        self._checked = -float("inf")

    def end(self) -> None:
        self._latest_end = 0
