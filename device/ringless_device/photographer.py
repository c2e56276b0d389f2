"""The camera daemon: a picture at once when a bird arrives, then one on each beat while it stays."""

import hashlib
import shutil
import uuid
from dataclasses import dataclass
from typing import Literal

from ringless_device.camera import Camera
from ringless_device.clock import Clock
from ringless_device.journal import Journal
from ringless_device.motion import Motion
from ringless_shared.records import TAG_PRESENCE_SECONDS, Picture, Read, Stamp
from ringless_shared.settings import StationSettings

Trigger = Literal["tag", "motion", "empty"]

_GLIMPSE_SECONDS = 0.25
_EMPTY_AFTER_SECONDS = 60
_EMPTY_EVERY_SECONDS = 4 * 3600
_ROOM_FOR_READS = 50_000_000


def present_tag(read: Read | None, now: Stamp) -> str | None:
    if read and read.stamp.boot == now.boot and now.monotonic - read.stamp.monotonic <= TAG_PRESENCE_SECONDS:
        return read.tag
    return None


@dataclass
class Shutter:
    interval: float
    _due: float = 0
    _tag: str | None = None
    _last_bird: float = 0
    _empty_due: float = 0

    def trigger(self, now: float, tag: str | None, visitor: bool, calm_since: float | None) -> Trigger | None:
        """Why a picture should be taken now, if it should. `calm_since` is None when nothing watches the view."""
        if tag or visitor:
            self._last_bird = now
            arrived = tag is not None and tag != self._tag
            if not arrived and now < self._due - 1e-6:
                return None
            # Counting from the last beat, not from now, keeps small delays from adding up.
            on_beat = not arrived and now - self._due < self.interval / 2
            self._due, self._tag = (self._due if on_beat else now) + self.interval, tag
            return "tag" if tag else "motion"
        if now >= self._due:
            self._tag = None
        quiet = calm_since is not None and now - max(calm_since, self._last_bird) >= _EMPTY_AFTER_SECONDS
        if quiet and now >= self._empty_due:
            self._empty_due = now + _EMPTY_EVERY_SECONDS
            return "empty"
        return None


def has_room(trigger: Trigger, free: int, reserve: int) -> bool:
    """On a filling card, untagged pictures stop first and tagged ones next, so that reads go on."""
    return free > (min(_ROOM_FOR_READS, reserve / 2) if trigger == "tag" else reserve / 2)


def run(settings: StationSettings, journal: Journal, clock: Clock, camera: Camera) -> None:
    view = settings.camera
    shutter, motion = Shutter(view.interval), Motion(view.perch)
    glimpse_due = 0.0
    while True:
        now = clock.now()
        tag, visitor = present_tag(journal.last_read(), now), False
        if not tag and now.monotonic >= glimpse_due:
            visitor = motion.visitor(camera.glimpse(), now.monotonic) and view.motion
            glimpse_due = now.monotonic + _GLIMPSE_SECONDS
        if trigger := shutter.trigger(now.monotonic, tag, visitor, None if view.cropped else motion.calm_since):
            if has_room(trigger, shutil.disk_usage(journal.folder).free, settings.reserve_mb * 10**6):
                jpeg, stamp = camera.capture()
                picture = Picture(
                    id=uuid.uuid4().hex,
                    stamp=stamp,
                    trigger=trigger,
                    tag=tag,
                    cropped=view.cropped,
                    perch=view.perch,
                    sha256=hashlib.sha256(jpeg).hexdigest(),
                    size=len(jpeg),
                )
                journal.add_picture(picture, jpeg)
            else:
                journal.add_to_note("not_taken", 1)
        clock.rest(0.03)
