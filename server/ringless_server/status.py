"""How a study stands."""

import time
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from ringless_server import schema
from ringless_server.bundles import all_bundles
from ringless_server.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE, live_miss_rate
from ringless_server.nights import GONE, WANTED
from ringless_server.rollout import ONLINE_SECONDS, deployed
from ringless_server.study import Study
from ringless_shared.messages import UNREADABLE, Heartbeat
from ringless_shared.records import NOT_OURS


class StationStatus(BaseModel):
    name: str
    online: bool
    last_seen: str | None
    reads: int
    pictures: int
    visits: int
    heartbeat: Heartbeat | None
    miss_rate: float | None
    sounds: dict[str, int]
    """By purpose, whether or not the files have come; and recordings by the state of their request."""

    def on_sounds(self) -> str:
        words = {
            "recording": "recordings",
            "call": "calls",
            "event": f"loud events to label in media/{self.name}/events",
            WANTED: "recordings to come",
            GONE: "recordings asked for that are no longer on the card",
        }
        return ", ".join(f"{self.sounds[key]} {word}" for key, word in words.items() if key in self.sounds)

    @property
    def advice(self) -> str:
        return ASK_FOR_BOXES if (self.miss_rate or 0) > HIGH_MISS_RATE else ""

    def refusal_of(self, bundle: str) -> str | None:
        refusal = self.heartbeat and self.heartbeat.refusal
        return refusal.reason if refusal and refusal.bundle in (bundle, UNREADABLE) else None

    def is_switching(self, bundle: str) -> bool:
        return bool(self.online and self.heartbeat and self.heartbeat.running != bundle and not self.refusal_of(bundle))

    def bundle_state(self, wanted: str | None) -> str:
        beat = self.heartbeat
        running = (beat and beat.running) or "none"
        if wanted is None or running == wanted:
            return running
        if reason := self.refusal_of(wanted):
            return f"{running} (refused {wanted}: {reason})"
        return f"{running} ({wanted} {'is on its way' if self.online else 'follows when it connects'})"


class Status(BaseModel):
    pictures: int
    labelled: int
    tagged: int
    outlined: int
    sounds: dict[str, int]
    bundles: list[str]
    deployed: str | None
    stations: list[StationStatus]


def is_served(study: Study) -> bool:
    try:
        with FileLock(study.folder / "serve.lock", timeout=0):
            return False
    except Timeout:
        return True


def _sounds_by(connection: Connection, column: Any, *conditions: Any) -> dict[str, int]:
    standing = schema.standing_call | (schema.sounds.c.purpose != "call")
    query = select(column, func.count()).where(standing, column.is_not(None), *conditions).group_by(column)
    return {key: count for key, count in connection.execute(query)}  # noqa: C416 (a result has keys())


def station_statuses(study: Study) -> list[StationStatus]:
    def per_station(table: Any, *conditions: Any) -> dict[str, int]:
        query = select(table.c.station, func.count()).where(*conditions).group_by(table.c.station)
        return {station: count for station, count in connection.execute(query)}  # noqa: C416 (a result has keys())

    sounds = schema.sounds.c
    with study.store.connect() as connection:
        reads = per_station(schema.reads)
        pictures = per_station(
            schema.pictures, schema.pictures.c.arrived.is_not(None), schema.pictures.c.trigger != "import"
        )
        visits = per_station(schema.visits, schema.visits.c.individual != NOT_OURS)
        return [
            StationStatus(
                name=row.name,
                online=time.time() - (row.last_seen or 0) < ONLINE_SECONDS,
                last_seen=study.local(row.last_seen).isoformat(" ", "seconds") if row.last_seen else None,
                reads=reads.get(row.name, 0),
                pictures=pictures.get(row.name, 0),
                visits=visits.get(row.name, 0),
                heartbeat=row.heartbeat,
                miss_rate=live_miss_rate(connection, row.name, (row.heartbeat or {}).get("running")),
                sounds=_sounds_by(connection, sounds.purpose, sounds.station == row.name, ~sounds.imported)
                | _sounds_by(connection, sounds.request, sounds.station == row.name),
            )
            for row in connection.execute(select(schema.stations).order_by(schema.stations.c.name))
        ]


def study_status(study: Study) -> Status:
    def count(table: Any, *conditions: Any) -> int:
        return connection.scalar(select(func.count()).select_from(table).where(*conditions)) or 0

    arrived = schema.pictures.c.arrived.is_not(None)
    with study.store.connect() as connection:
        return Status(
            pictures=count(schema.pictures, arrived),
            labelled=count(schema.labels),
            tagged=count(schema.pictures, arrived, schema.pictures.c.tag.is_not(None)),
            outlined=count(schema.outlines, schema.outlines.c.source == "person"),
            sounds=_sounds_by(connection, schema.sounds.c.purpose, schema.sounds.c.arrived.is_not(None)),
            bundles=[folder.name for folder in all_bundles(study)],
            deployed=deployed(study),
            stations=station_statuses(study),
        )
