"""The camera daemon: a picture at once when a bird arrives, then one on each beat while it stays."""

import hashlib
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from ringless_device.daemons.daemon import Pulse
from ringless_device.daemons.motion import Motion
from ringless_device.daemons.presence import present_tag
from ringless_device.hardware.camera import Camera
from ringless_device.hardware.clock import Clock
from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import LiveFeed
from ringless_shared.records import Picture, Trigger
from ringless_shared.settings.station import StationSettings

_GLIMPSE_SECONDS, _ALERT_SECONDS = 0.25, 0.02
_LIVE_VIEW_SECONDS = 1
_EMPTY_AFTER_SECONDS = 60
_EMPTY_EVERY_SECONDS = 4 * 3600
_SPACE_FOR_READS = 50_000_000
_DARK = 16
"""Of 255. An enclosure is not photographed all night."""


@dataclass
class Shutter:
    interval: float
    due: float = 0
    _tag: str | None = None
    _last_bird: float = 0
    _empty_due: float = 0

    def trigger(self, now: float, tag: str | None, other: Trigger | None, calm_since: float | None) -> Trigger | None:
        """Why a picture should be taken now, if it should.

        `other` is what speaks for one besides a tag. `calm_since` is None when nothing watches the view.
        """
        if tag or other:
            self._last_bird = now
            arrived = tag is not None and tag != self._tag
            if not arrived and now < self.due - 1e-6:
                return None
            # Counting from the last beat, not from now, keeps small delays from adding up.
            on_beat = not arrived and now - self.due < self.interval / 2
            self.due, self._tag = (self.due if on_beat else now) + self.interval, tag
            return "tag" if tag else other
        if now >= self.due:
            self._tag = None
        quiet = calm_since is not None and now - max(calm_since, self._last_bird) >= _EMPTY_AFTER_SECONDS
        if quiet and now >= self._empty_due:
            self._empty_due = now + _EMPTY_EVERY_SECONDS
            return "empty"
        return None


def has_space(trigger: Trigger, free: int, reserve: int) -> bool:
    """The sync daemon keeps more free than this. Without it, untagged pictures stop and then all, so reads go on."""
    return free > (min(_SPACE_FOR_READS, reserve / 4) if trigger in ("tag", "timer") else reserve / 4)


class Photographer:
    def __init__(
        self,
        settings: StationSettings,
        journal: Journal,
        clock: Clock,
        camera: Camera,
        senses: Callable[[], bool] | None = None,
    ) -> None:
        """`senses` says whether the station's sensor, if it has one, has noticed a bird."""
        self._settings, self._journal, self._clock, self._camera = settings, journal, clock, camera
        self._shutter, self._motion = Shutter(settings.camera.interval), Motion(settings.camera.perch)
        self._by_motion = "motion" in settings.roles or ("tag" in settings.roles and settings.camera.motion)
        self._senses = senses
        self._in_view: Trigger | None = None
        self._feed = LiveFeed(journal.folder)
        self._glimpse_due = self._live_view_due = 0.0

    def step(self) -> float:
        """Returns how long it can rest, unless a tag is read."""
        now = self._clock.now()
        tag = present_tag(self._journal.last_read(), now)
        if tag:
            self._in_view, self._glimpse_due = None, 0
        # A glimpse waits for a frame, and must not make the next picture late.
        elif now.monotonic >= self._glimpse_due and not (self._in_view and 0 < self._shutter.due - now.monotonic < 0.1):
            self._in_view, self._glimpse_due = self._watch(now.monotonic), now.monotonic + _GLIMPSE_SECONDS
        other = "sensor" if self._senses and self._senses() else self._in_view
        # An enclosure is never empty, though its bird may sit still.
        watched = not (self._settings.camera.cropped or self._settings.individual)
        if trigger := self._shutter.trigger(now.monotonic, tag, other, self._motion.calm_since if watched else None):
            self._take(trigger, tag)
        elif now.monotonic >= self._live_view_due:
            self._live_view_due = now.monotonic + _LIVE_VIEW_SECONDS
            # The set-up page must not make a bird's next picture late.
            if self._feed.watched and not (0 < self._shutter.due - now.monotonic < _LIVE_VIEW_SECONDS / 2):
                self._feed.show(self._camera.capture()[0])
        return _ALERT_SECONDS if tag or other or self._senses else max(0, self._glimpse_due - now.monotonic)

    def _watch(self, now: float) -> Trigger | None:
        view = self._camera.glimpse()
        moving = self._motion.visitor(view, now) and self._by_motion
        return "timer" if self._settings.individual and view.mean() >= _DARK else "motion" if moving else None

    def _take(self, trigger: Trigger, tag: str | None) -> None:
        view = self._settings.camera
        if not has_space(trigger, shutil.disk_usage(self._journal.folder).free, self._settings.reserve_mb * 10**6):
            self._journal.add_to_note("not_taken", 1)
            return
        jpeg, stamp = self._camera.capture()
        picture = Picture(
            id=uuid.uuid4().hex,
            stamp=stamp,
            trigger=trigger,
            tag=tag,
            individual=self._settings.individual,
            cropped=view.cropped,
            perch=view.perch,
            sha256=hashlib.sha256(jpeg).hexdigest(),
            size=len(jpeg),
        )
        self._journal.add_picture(picture, jpeg)


def run(photographer: Photographer, rest: Callable[[float], object], pulse: Pulse) -> None:
    while True:
        seconds = photographer.step()
        pulse()
        rest(seconds)
