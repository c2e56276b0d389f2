"""How a study stands."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from filelock import FileLock, Timeout
from pydantic import BaseModel
from sqlalchemy import Column, ColumnElement, Connection, Table, func, select

from ringless_server.db import schema
from ringless_server.evaluation.drift import drift
from ringless_server.evidence.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE, live_miss_rate
from ringless_server.fleet.deployments import Deployment, deployed, due_to, history, line_of, mark_of
from ringless_server.fleet.nights import GONE, WANTED
from ringless_server.fleet.roster import Station, stations_of
from ringless_server.monitoring.digest import counts_by_station
from ringless_server.registry.bundles import all_bundles, damaged_bundles
from ringless_server.registry.decision import read_decision
from ringless_server.registry.withdrawals import taken_back
from ringless_server.study.folder import Study
from ringless_shared.protocol.messages import UNREADABLE, Heartbeat, SettingsState


class StationStatus(BaseModel):
    name: str
    online: bool
    last_seen: str | None
    reads: int
    pictures: int
    visits: int
    heartbeat: Heartbeat | None
    miss_rate: float | None
    group: str
    revoked: bool
    wanted: str | None
    """The bundle that is deployed to its group."""

    bundle: str
    switching: bool
    orders: list[str]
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


@dataclass(frozen=True)
class BundleState:
    """`bundle` is the running one, with a remark if another is `wanted`."""

    wanted: str | None
    bundle: str
    switching: bool


def bundle_state(station: Station, deployments: Sequence[Deployment]) -> BundleState:
    line, beat = line_of(deployments, station.group), station.heartbeat
    wanted, running, switching, remark = line[0].bundle if line else None, (beat and beat.running) or "none", False, ""
    # A refusal is old news once there is a newer order.
    current = beat and line and (station.ordered, station.serial) == (mark_of(line[0]), beat.serial)
    if wanted is None or station.revoked or station.outdated:
        pass
    elif running == wanted:
        remark = "as the canary" if line[0].on_trial and line[0].canary == station.name else ""
    elif beat and beat.refusal and ((current and beat.refusal.bundle == wanted) or beat.refusal.bundle == UNREADABLE):
        remark = f"refused {wanted}: {beat.refusal.reason}"
    elif beat and station.ordered == mark_of(line[0]) and beat.serial > station.serial:
        remark = "by an order later than this study knows of; `ringless deploy` overrules it"
    elif not station.online:
        remark = f"{wanted} follows when it connects"
    elif due_to(deployments, station) is not line[0]:
        canary = f"the canary {line[0].canary}" if line[0].canary else "the canary"
        remark, switching = f"{wanted} follows once {canary} is steady", True
    else:
        remark, switching = f"{wanted} is on its way", True
    return BundleState(wanted, f"{running} ({remark})" if remark else running, switching)


def on_orders(station: Station) -> list[str]:
    if station.outdated:
        return station.outdated.describe()
    heard, lines = station.heartbeat.settings if station.heartbeat else SettingsState(), []
    if station.changes_serial > heard.serial or heard.trying:
        lines.append(f"new settings {'are on trial' if heard.trying else 'are on their way'}")
    elif heard.refusal:
        lines.append(f"went back to its earlier settings: {heard.refusal}")
    if heard.values:
        lines.append(
            "set from here: " + ", ".join(f"{name} = {json.dumps(value)}" for name, value in heard.values.items())
        )
    if station.resend > (station.heartbeat.resent if station.heartbeat else 0):
        lines.append("asked to send everything again")
    return lines


class Status(BaseModel):
    reads: int
    pictures: int
    labelled: int
    tagged: int
    outlined: int
    sounds: dict[str, int]
    bundles: list[str]
    deployed: str | None
    held_back: dict[str, str]
    """Bundles that are not in use, and why."""

    drift: dict[str, list[str]]
    """For each bundle that is deployed or running."""

    stations: list[StationStatus]


def is_served(study: Study) -> bool:
    try:
        with FileLock(study.folder / "serve.lock", timeout=0):
            return False
    except Timeout:
        return True


def _sounds_by(connection: Connection, column: Column[str], *conditions: ColumnElement[bool]) -> dict[str, int]:
    standing = schema.standing_call | (schema.sounds.c.purpose != "call")
    query = select(column, func.count()).where(standing, column.is_not(None), *conditions).group_by(column)
    return {key: count for key, count in connection.execute(query)}  # noqa: C416 (a result has keys())


def station_statuses(study: Study, counts: dict[str, Counter[str]] | None = None) -> list[StationStatus]:
    sounds = schema.sounds.c
    with study.store.connect() as connection:
        counts, deployments = counts or counts_by_station(study, connection), history(connection)
        return [
            StationStatus(
                name=station.name,
                online=station.online,
                group=station.group,
                revoked=station.revoked,
                orders=on_orders(station),
                **asdict(bundle_state(station, deployments)),
                last_seen=study.local(station.last_seen).isoformat(" ", "seconds") if station.last_seen else None,
                reads=counts[station.name]["reads"],
                pictures=counts[station.name]["pictures"],
                visits=counts[station.name]["visits"],
                heartbeat=station.heartbeat,
                miss_rate=live_miss_rate(
                    connection, station.name, station.heartbeat.running if station.heartbeat else None
                ),
                sounds=_sounds_by(connection, sounds.purpose, sounds.station == station.name, ~sounds.imported)
                | _sounds_by(connection, sounds.request, sounds.station == station.name),
            )
            for station in stations_of(connection)
        ]


def study_status(study: Study) -> Status:
    def count(table: Table, *conditions: ColumnElement[bool]) -> int:
        return connection.scalar(select(func.count()).select_from(table).where(*conditions)) or 0

    decisions = {folder.name: read_decision(folder) for folder in all_bundles(study)}
    with study.store.connect() as connection:
        stations = station_statuses(study, counts := counts_by_station(study, connection))
        in_use = {
            name for station in stations for name in (station.wanted, station.heartbeat and station.heartbeat.running)
        }
        totals = sum(counts.values(), Counter[str]())
        return Status(
            reads=totals["reads"],
            pictures=totals["pictures"] + totals["imported"],
            labelled=count(schema.labels),
            tagged=totals["tagged"],
            outlined=count(schema.outlines, schema.outlines.c.source == "person"),
            sounds=_sounds_by(connection, schema.sounds.c.purpose, schema.sounds.c.arrived.is_not(None)),
            bundles=[folder.name for folder in all_bundles(study)],
            deployed=deployed(study),
            held_back={
                name: decision.summary for name, decision in decisions.items() if decision and not decision.lets_through
            }
            | taken_back(study)
            | {name: f"it is damaged: {why}" for name, why in damaged_bundles(study).items()},
            drift={name: drift(study, name) for name in decisions if name in in_use},
            stations=stations,
        )
