"""Which bundle each station should run. A new one is on trial, with one station as its canary, until that is steady."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.fleet.roster import EVERYONE, Station, stations_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle

_table = schema.deployments


def history(connection: Connection) -> Sequence[Any]:
    """Newest first."""
    return connection.execute(select(_table).order_by(_table.c.number.desc())).all()


def line_of(deployments: Sequence[Any], group: str) -> list[Any]:
    """A group's own deployments come before those for everyone."""
    standing = [one for one in deployments if not one.withdrawn and one.group in (group, EVERYONE)]
    return sorted(standing, key=lambda one: one.group != group)


def due_to(deployments: Sequence[Any], station: Station, by_stick: bool = False) -> Any:
    """A stick does not wait for a canary that has yet to appear: in a study with no network, none would."""
    canaries = (station.name, None) if by_stick else (station.name,)
    return next(
        (one for one in line_of(deployments, station.group) if not one.on_trial or one.canary in canaries), None
    )


def mark_of(deployment: Any) -> str:
    """It differs each time that a person deploys, even the same bundle."""
    return f"{deployment.bundle} {deployment.utc!r}"


def deployed(study: Study, group: str = EVERYONE) -> str | None:
    with study.store.connect() as connection:
        line = line_of(history(connection), group)
    return line[0].bundle if line else None


def _change(connection: Connection, deployment: Any, **values: Any) -> None:
    connection.execute(_table.update().where(_table.c.number == deployment.number).values(values))


def check_group(connection: Connection, group: str) -> None:
    if group != EVERYONE and group not in {one.group for one in stations_of(connection)}:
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


def next_in_trial(deployment: Any, concerned: list[Station], preferred: Sequence[str]) -> dict[str, Any]:
    """What changes in a deployment that is on trial, given how its stations are."""
    name, canary = deployment.bundle, next((one for one in concerned if one.name == deployment.canary), None)
    if canary and (beat := canary.heartbeat):
        takes_orders = beat.serial is not None
        if not takes_orders or (canary.ordered, canary.serial) == (mark_of(deployment), beat.serial):
            if beat.refusal and beat.refusal.bundle == name:
                return {"withdrawn": True, "why": f"its canary {canary.name} refused it: {beat.refusal.reason}"}
            if beat.running == name and (beat.steady == name or not takes_orders):
                return {"on_trial": False}
        # Silence that began while it was being tried may be the bundle's doing.
        if canary.online or beat.received == name != beat.running:
            return {}

    def merit(one: Station) -> tuple[object, ...]:
        assert one.heartbeat
        parts = one.heartbeat.parts
        senses = len({"camera", "recorder"} & set(parts))
        able = not parts.get("recogniser")
        return able, one.name in preferred, one.heartbeat.serial is not None, senses, -one.heartbeat.unsent

    online = [one for one in concerned if one.online]
    chosen = max(online, key=merit).name if online else None
    return {} if chosen == deployment.canary else {"canary": chosen}


def advance_trials(study: Study, stations: list[Station]) -> Sequence[Any]:
    """Returns the deployments as they then are."""
    with study.store.begin() as connection:
        deployments = history(connection)
        heads = {one.name: line[0] for one in stations if (line := line_of(deployments, one.group))}
        for deployment in {one for one in heads.values() if one.on_trial}:
            concerned = [one for one in stations if heads.get(one.name) is deployment and not one.revoked]
            if change := next_in_trial(deployment, concerned, study.settings.rollout.canaries):
                _change(connection, deployment, **change)
        return history(connection)
