"""Where stations stood and when their sensors were watching, as a person states it. Times are UTC seconds."""

from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.effort import SENSORS, Sensor
from ringless_shared.errors import RinglessError


def _check_order(station: str, start: float | None, end: float | None) -> None:
    if start is not None and end is not None and end <= start:
        raise RinglessError(f"a period at {station} must end after it starts")


def place_station(
    change: Change,
    station: str,
    latitude: float,
    longitude: float,
    site: str | None = None,
    start: float | None = None,
    end: float | None = None,
) -> None:
    """A move needs only the new site's start, since the latest start wins. The same start again corrects a site."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise RinglessError(f"{latitude}, {longitude} is no latitude and longitude in degrees")
    _check_order(station, start, end)
    place = {"end": end, "site": site or None, "latitude": latitude, "longitude": longitude}
    change.set(schema.places, {"name": station, "start": float(start or 0)}, place)


def remove_site(change: Change, station: str, start: float | None) -> None:
    if change.get(schema.places, name=station, start=start or 0) is None:
        raise RinglessError(f"{station} has no site that starts then")
    change.set(schema.places, {"name": station, "start": float(start or 0)}, None)


def _effort_key(station: str, sensor: Sensor, start: float) -> dict[str, str | float]:
    if sensor not in SENSORS:
        raise RinglessError(f"a sensor is {', '.join(SENSORS[:-1])} or {SENSORS[-1]}")
    return {"station": station, "sensor": sensor, "source": "person", "start": float(start)}


def add_effort(change: Change, station: str, sensor: Sensor, start: float, end: float) -> None:
    """For a logger, trap camera or recorder that reports nothing itself. The same start again corrects the end."""
    _check_order(station, start, end)
    change.set(schema.effort, _effort_key(station, sensor, start), {"end": end})


def remove_effort(change: Change, station: str, sensor: Sensor, start: float) -> None:
    if change.get(schema.effort, **(key := _effort_key(station, sensor, start))) is None:
        raise RinglessError(f"nobody has stated effort for the {sensor} at {station} that starts then")
    change.set(schema.effort, key, None)
