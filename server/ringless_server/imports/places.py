"""Where stations and loggers stand."""

import re
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.db.store import add_new, put
from ringless_server.imports.media import Summary
from ringless_server.imports.workbooks import table_text
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import is_blank
from ringless_shared.io.tables import read_aliased, read_number
from ringless_shared.settings.files import read_toml

_COLUMNS = {
    "station": ("station", "logger_id", "feeder_id", "recorder", "name"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
}


def station_name(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())[:200]


def station_spellings(connection: Connection) -> dict[str, str]:
    """By their lower case."""
    columns = (schema.days.c.station, schema.places.c.name, schema.stations.c.name)
    return {name.casefold(): name for column in columns for name in connection.scalars(select(column).distinct())}


def positions(study: Study) -> dict[str, tuple[float, float]]:
    """From stations' settings files, and over those, from imports."""
    cards = {file.stem: read_toml(file) for file in study.folder.glob("stations/*.toml")}
    found = {
        name: (own["latitude"], own["longitude"])
        for name, own in cards.items()
        if {"latitude", "longitude"} <= set(own)
    }
    with study.store.connect() as connection:
        return found | {row.name: (row.latitude, row.longitude) for row in connection.execute(select(schema.places))}


def _place(name: str, latitude: str, longitude: str, where: str) -> dict[str, Any]:
    north, east = read_number(latitude, where), read_number(longitude, where)
    if abs(north) > 90 or abs(east) > 180:
        raise RinglessError(f"{where}: {latitude}, {longitude} is no latitude and longitude in degrees")
    return {"name": name, "latitude": north, "longitude": east}


def distinct_rows(columns: dict[str, Any], *names: str) -> list[dict[str, str]]:
    import pyarrow as pa

    return (
        pa.table({name: columns[name] for name in names}).group_by(names, use_threads=False).aggregate([]).to_pylist()
    )


def take_places(connection: Connection, columns: dict[str, Any]) -> list[str]:
    """From a table of reads, for stations that have none yet. Returns what was wrong."""
    problems = []
    for row in distinct_rows(columns, *_COLUMNS) if set(_COLUMNS) <= set(columns) else []:
        try:
            if not is_blank(row["latitude"]):
                add_new(connection, schema.places, [_place(*(row[one] for one in _COLUMNS), row["station"])])  # type: ignore[call-arg]
        except RinglessError as error:
            problems.append(f"Took no position for {error}")
    return problems[:10]


def import_places(study: Study, path: Path) -> Summary:
    summary, places = Summary(), dict[str, Any]()
    with study.store.begin() as connection:
        spellings, known = (
            station_spellings(connection),
            {row.name: row._asdict() for row in connection.execute(select(schema.places))},
        )
        for line, row in read_aliased(
            path, table_text(path), _COLUMNS, lambda found: found == set(_COLUMNS), "station, latitude and longitude"
        ):
            name = station_name(row["station"])
            name, where = spellings.setdefault(name.casefold(), name), f"{path}, line {line}"
            if not name or is_blank(row["latitude"]) or is_blank(row["longitude"]):
                summary.passed_over.append(f"{where}: it lacks a name or a position")
            elif places.setdefault(name, place := _place(name, row["latitude"], row["longitude"], where)) != place:
                raise RinglessError(f"{where}: {name} has two positions")
        for name, place in places.items():
            summary.count(known.get(name) != place)
            put(connection, schema.places, place)
    if not places:
        raise RinglessError(f"{path} gives no station's position")
    return summary
