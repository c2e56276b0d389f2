from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from astral import Observer
from astral.sun import sunrise, sunset

from ringless_device.daemons.schedule import is_due
from ringless_shared.records import Stamp
from ringless_shared.settings.station import MicrophoneSettings, StationSettings
from scaffold import BOOT

SVALBARD = {"latitude": 78.2, "longitude": 15.6}


def _due(moment, synchronised=True, latitude=None, longitude=None, **settings):
    stamp = Stamp(utc=moment.timestamp(), boot=BOOT, monotonic=0, synchronised=synchronised)
    ear = MicrophoneSettings(**settings)
    return is_due(StationSettings.model_construct(latitude=latitude, longitude=longitude, microphone=ear), stamp)


def _hours(day, **settings):
    start = datetime(day.year, day.month, day.day, tzinfo=UTC)
    return sum(_due(start + timedelta(minutes=15 * step), **settings) for step in range(96)) / 4


@pytest.mark.parametrize(
    ("latitude", "longitude", "zone", "evening"),
    [
        (-42.35, 171.38, "Pacific/Auckland", date(2025, 4, 5)),
        (52.5, 13.4, "Europe/Berlin", date(2025, 3, 29)),
        (21.3, -157.9, "Pacific/Honolulu", date(2025, 12, 31)),
    ],
)
def test_the_night_runs_from_half_an_hour_after_sunset_to_half_an_hour_before_sunrise(
    latitude, longitude, zone, evening
):
    observer, here = Observer(latitude, longitude), {"latitude": latitude, "longitude": longitude}
    dusk, dawn = sunset(observer, evening, ZoneInfo(zone)), sunrise(observer, evening + timedelta(1), ZoneInfo(zone))
    assert [_due(dusk + timedelta(minutes=after), **here) for after in (-60, 28, 32, 300)] == [0, 0, 1, 1]
    assert [_due(dawn - timedelta(minutes=before), **here) for before in (32, 28, -60)] == [1, 0, 0]
    assert [_due(dawn + timedelta(minutes=after), schedule="dawn", **here) for after in (-65, -55, 175, 185)] == [
        0,
        1,
        1,
        0,
    ]


def test_polar_night_is_all_night_and_the_midnight_sun_leaves_none():
    assert (_hours(date(2025, 12, 21), **SVALBARD), _hours(date(2025, 6, 21), **SVALBARD)) == (24, 0)
    assert _hours(date(2025, 6, 21), schedule="day", **SVALBARD) == 24


def test_clock_hours_follow_daylight_saving():
    hours = {"schedule": "23:00-05:00", "timezone": "Europe/Berlin"}
    assert [_due(datetime(2025, month, 1, 21, 30, tzinfo=UTC), **hours) for month in (1, 7)] == [False, True]
    assert _hours(date(2025, 3, 30), **hours) == 6


def test_with_a_doubtful_clock_it_always_listens():
    assert _due(datetime(2025, 6, 21, 12, tzinfo=UTC), synchronised=False, **SVALBARD)


def test_a_schedule_that_cannot_be_followed_is_refused(study, ringless):
    add = ["station", "add", "gully", "--role", "listening", "--study", study.folder]
    assert "latitude and longitude" in ringless(*add, fails=True)
    assert "21:00-04:30" in ringless(*add, "--schedule", "evenings", fails=True)
    ringless(*add, "--latitude", -42.35, "--longitude", 171.38)
    assert "latitude = -42.35" in (study.folder / "stations" / "gully.toml").read_text()
