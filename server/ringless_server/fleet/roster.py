"""The study's stations, as the store knows them."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from ringless_server.db import schema
from ringless_server.db.schema import EVERYONE
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import Heartbeat

ONLINE_SECONDS = 150
"""Two and a half heartbeats."""


@dataclass(frozen=True)
class Station:
    """`serial` is that of the latest order for a bundle, and `ordered` the deployment that it was for."""

    name: str
    group: str
    revoked: bool
    last_seen: float | None
    heartbeat: Heartbeat | None
    serial: int
    ordered: str | None
    changes: dict[str, Any] | None
    changes_serial: int
    resend: int

    @property
    def online(self) -> bool:
        # The server's own clock may have been put back.
        return (
            not self.revoked
            and self.heartbeat is not None
            and abs(time.time() - (self.last_seen or 0)) < ONLINE_SECONDS
        )


def stations_of(connection: Connection, *conditions: Any) -> list[Station]:
    query = select(*schema.stations.c[tuple(Station.__dataclass_fields__)]).where(*conditions).order_by("name")
    rows: list[dict[str, Any]] = [row._asdict() for row in connection.execute(query)]
    for row in rows:
        row["heartbeat"] = row["heartbeat"] and Heartbeat(**row["heartbeat"])
    return [Station(**row) for row in rows]


def station_called(connection: Connection, name: str) -> Station:
    if found := stations_of(connection, func.lower(schema.stations.c.name) == name.lower()):
        return found[0]
    raise RinglessError(f"there is no station {name}. `ringless status` lists them.")


def update_station(connection: Connection, name: str, **values: Any) -> None:
    connection.execute(schema.stations.update().where(schema.stations.c.name == name).values(values))


def places_of(study: Study, group: str) -> set[str] | None:
    """Where a group's data comes from, in lower case: its stations, and imports that name it. None is everywhere."""
    if group == EVERYONE:
        return None
    with study.store.connect() as connection:
        return {group.casefold(), *(one.name.casefold() for one in stations_of(connection) if one.group == group)}


def belongs(places: set[str] | None, *names: str | None) -> bool:
    return places is None or any(name and name.casefold() in places for name in names)
