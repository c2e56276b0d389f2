"""Which bundle each station should run. A new one is on trial, with one station as its canary, until that is steady."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.fleet.roster import EVERYONE, Station, stations_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle

_table = schema.deployments


@dataclass(frozen=True)
class Deployment:
    """`why` is the reason that it was withdrawn."""

    number: int
    bundle: str
    utc: float
    withdrawn: bool
    group: str
    on_trial: bool
    canary: str | None
    why: str | None


def history(connection: Connection) -> Sequence[Deployment]:
    """Newest first."""
    rows = connection.execute(select(_table).order_by(_table.c.number.desc()))
    return [Deployment(**row) for row in rows.mappings()]


def line_of(deployments: Sequence[Deployment], group: str) -> list[Deployment]:
    """A group's own deployments come before those for everyone."""
    standing = (
        deployment for deployment in deployments if not deployment.withdrawn and deployment.group in (group, EVERYONE)
    )
    return sorted(standing, key=lambda deployment: deployment.group != group)


def due_to(deployments: Sequence[Deployment], station: Station, by_stick: bool = False) -> Deployment | None:
    """A stick does not wait for a canary that has yet to appear: in a study with no network, none would."""
    canaries = (station.name, None) if by_stick else (station.name,)
    for deployment in line_of(deployments, station.group):
        if not deployment.on_trial or deployment.canary in canaries:
            return deployment
    return None


def mark_of(deployment: Deployment) -> str:
    """It differs each time that a person deploys, even the same bundle."""
    return f"{deployment.bundle} {deployment.utc!r}"


def deployed(study: Study, group: str = EVERYONE) -> str | None:
    with study.store.connect() as connection:
        line = line_of(history(connection), group)
    return line[0].bundle if line else None


def _change(connection: Connection, deployment: Deployment, **values: object) -> None:
    connection.execute(_table.update().where(_table.c.number == deployment.number).values(values))


def check_group(connection: Connection, group: str) -> None:
    if group != EVERYONE and group not in {station.group for station in stations_of(connection)}:
        raise RinglessError(f"no station is in a group called {group}. See `ringless station group`.")


def deploy(study: Study, folder: Path, group: str = EVERYONE, at_once: bool = False) -> str:
    """Deploying the same bundle again has the stations that refused it try once more."""
    name = bundle.verify(folder, study.keys.public).name
    if folder.resolve() != (study.bundles / name).resolve():
        raise RinglessError(f"put the bundle in {study.bundles / name} first")
    with study.store.begin() as connection:
        check_group(connection, group)
        line = line_of(history(connection), group)
        if line and (line[0].bundle, line[0].group) == (name, group):
            _change(connection, line[0], utc=time.time(), on_trial=line[0].on_trial and not at_once)
        else:
            new = {"bundle": name, "utc": time.time(), "withdrawn": False, "group": group, "on_trial": not at_once}
            connection.execute(_table.insert().values(new))
    return name


def roll_back(study: Study, group: str = EVERYONE) -> str:
    with study.store.begin() as connection:
        check_group(connection, group)
        line = line_of(history(connection), group)
        if len(line) < 2 or line[0].group != group:
            raise RinglessError("no earlier bundle was deployed, so there is none to go back to")
        bundle.verify(study.bundles / line[1].bundle, study.keys.public)
        _change(connection, line[0], withdrawn=True, why="it was rolled back")
        _change(connection, line[1], utc=time.time())
    return line[1].bundle


def next_in_trial(deployment: Deployment, concerned: list[Station], preferred: Sequence[str]) -> dict[str, object]:
    """What changes in a deployment that is on trial, given how its stations are."""
    name = deployment.bundle
    canary = next((station for station in concerned if station.name == deployment.canary), None)
    if canary and (heartbeat := canary.heartbeat):
        if (canary.ordered, canary.serial) == (mark_of(deployment), heartbeat.serial):
            if heartbeat.refusal and heartbeat.refusal.bundle == name:
                return {"withdrawn": True, "why": f"its canary {canary.name} refused it: {heartbeat.refusal.reason}"}
            if heartbeat.running == heartbeat.steady == name:
                return {"on_trial": False}
        # Silence that began while it was being tried may be the bundle's doing.
        if canary.online or heartbeat.received == name != heartbeat.running:
            return {}

    def merit(station: Station) -> tuple[bool, bool, int, int]:
        assert station.heartbeat
        parts = station.heartbeat.parts
        sensors = len({"camera", "recorder"} & set(parts))
        return not parts.get("recogniser"), station.name in preferred, sensors, -station.heartbeat.unsent

    online = [station for station in concerned if station.online]
    chosen = max(online, key=merit).name if online else None
    return {} if chosen == deployment.canary else {"canary": chosen}


def advance_trials(study: Study, stations: list[Station]) -> Sequence[Deployment]:
    """Returns the deployments as they then are."""
    with study.store.begin() as connection:
        deployments, concerned = history(connection), defaultdict[Deployment, list[Station]](list)
        for station in stations:
            if not station.revoked and (line := line_of(deployments, station.group)) and line[0].on_trial:
                concerned[line[0]].append(station)
        for deployment, its_stations in concerned.items():
            if change := next_in_trial(deployment, its_stations, study.settings.rollout.canaries):
                _change(connection, deployment, **change)
        return history(connection)
