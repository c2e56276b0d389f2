"""When a station listens."""

from datetime import UTC, datetime, time
from itertools import pairwise
from zoneinfo import ZoneInfo

from astral import Observer
from astral.sun import elevation

from ringless_shared.records import Stamp
from ringless_shared.settings.station import StationSettings

_HORIZON = -0.833
"""The sun's centre at sunrise, in degrees: its own radius and the air's refraction below the horizon."""

_DAWN_MINUTES = -180, 60


def _sun_is_up(settings: StationSettings, utc: float, first: float, last: float) -> list[bool]:
    """Every five minutes or less, between so many minutes from now.

    Asking where the sun is, and not when it sets, needs no date or zone and holds in polar day and night.
    """
    assert settings.latitude is not None and settings.longitude is not None
    observer, parts = Observer(settings.latitude, settings.longitude), int((last - first) / 5) + 1
    moments = (utc + 60 * (first + (last - first) * part / parts) for part in range(parts + 1))
    return [elevation(observer, datetime.fromtimestamp(at, UTC), with_refraction=False) > _HORIZON for at in moments]


def is_due(settings: StationSettings, now: Stamp) -> bool:
    """A clock that may be wrong could cost every night, so then the station listens round the clock."""
    microphone = settings.microphone
    if microphone.schedule == "always" or not now.synchronised:
        return True
    if microphone.schedule in ("night", "day"):
        margin = abs(microphone.margin_minutes)
        matches = (up == (microphone.schedule == "day") for up in _sun_is_up(settings, now.utc, -margin, margin))
        return all(matches) if microphone.margin_minutes >= 0 else any(matches)
    if microphone.schedule == "dawn":
        ups = _sun_is_up(settings, now.utc, *_DAWN_MINUTES)
        return (False, True) in pairwise(ups)
    start, end = map(time.fromisoformat, microphone.schedule.split("-"))
    local = datetime.fromtimestamp(now.utc, ZoneInfo(microphone.timezone)).time()
    return start <= local < end if start < end else not end <= local < start
