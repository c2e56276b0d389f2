"""The study's stations, as the store knows them."""

import time
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy import ColumnElement, Connection, func, select

from ringless_server.db import schema
from ringless_server.db.schema import EVERYONE
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import HEARTBEAT, Heartbeat, OutdatedHeartbeat

ONLINE_SECONDS = 150
"""Two and a half heartbeats."""


@dataclass(frozen=True)
class Station:
    """`serial` is that of the latest order for a bundle, and `ordered` the deployment that it was for.

    A station that is too old for this server has `outdated` in place of a `heartbeat`, and is never `online`.
    """

    name: str
    group: str
    revoked: bool
    last_seen: float | None
    heartbeat: Heartbeat | None
    serial: int
    ordered: str | None
    changes: dict[str, JsonValue] | None
    changes_serial: int
    resend: int
    outdated: OutdatedHeartbeat | None = None
    issued: float | None = None
    """When its settings file was made or renewed."""

    @property
    def online(self) -> bool:
        # The server's own clock may have been put back.
        return (
            not self.revoked
            and self.heartbeat is not None
            and abs(time.time() - (self.last_seen or 0)) < ONLINE_SECONDS
        )


def stations_of(connection: Connection, *conditions: ColumnElement[bool]) -> list[Station]:
    columns = [column for column in schema.stations.c if column.name in Station.__dataclass_fields__]
    stations = []
    for row in connection.execute(select(*columns).where(*conditions).order_by("name")).mappings():
        heartbeat = HEARTBEAT.validate_python(row["heartbeat"]) if row["heartbeat"] else None
        field = "outdated" if isinstance(heartbeat, OutdatedHeartbeat) else "heartbeat"
        stations.append(Station(**{**row, "heartbeat": None, field: heartbeat}))
    return stations


def station_called(connection: Connection, name: str) -> Station:
    if found := stations_of(connection, func.lower(schema.stations.c.name) == name.lower()):
        return found[0]
    raise RinglessError(f"there is no station {name}. `ringless status` lists them.")


def update_station(connection: Connection, name: str, **values: object) -> None:
    connection.execute(schema.stations.update().where(schema.stations.c.name == name).values(values))


def places_of(study: Study, group: str) -> set[str] | None:
    """Where a group's data comes from, in lower case: its stations, and imports that name it. None is everywhere."""
    if group == EVERYONE:
        return None
    with study.store.connect() as connection:
        return {
            group.casefold(),
            *(station.name.casefold() for station in stations_of(connection, schema.stations.c.group == group)),
        }


def belongs(places: set[str] | None, *names: str | None) -> bool:
    return places is None or any(name and name.casefold() in places for name in names)
