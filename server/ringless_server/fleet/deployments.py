"""Which bundle each station should run. A new one is on trial, with one station as its canary, until that is steady."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.fleet.roster import EVERYONE, Station, stations_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle

_table = schema.deployments

ROLLED_BACK = "it was rolled back"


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


def ran_before(deployments: Sequence[Deployment], group: str) -> Deployment | None:
    """The deployment that the group's stations ran before their present one."""
    line = line_of(deployments, group)
    if not line or line[0].group != group:
        return None
    parted = min(deployment.number for deployment in line if deployment.group == group)
    left = {
        deployment.bundle
        for deployment in deployments
        if deployment.group == group and deployment.withdrawn and deployment.number > parted
    }
    for earlier in line[1:]:
        only_its_canary_had_it = earlier.on_trial and earlier.canary
        # What went to everyone after a group got a bundle of its own never reached that group.
        elsewhere = earlier.group != group and (earlier.number > parted or earlier.bundle in {line[0].bundle, *left})
        if not only_its_canary_had_it and not elsewhere:
            return earlier
    return None


def _withdraw(connection: Connection, deployments: Iterable[Deployment]) -> None:
    for deployment in deployments:
        _change(connection, deployment, withdrawn=True, why=ROLLED_BACK)


def roll_back(study: Study, group: str = EVERYONE) -> str:
    with study.store.begin() as connection:
        check_group(connection, group)
        deployments = history(connection)
        if (earlier := ran_before(deployments, group)) is None:
            whose = f"group {group} ran no earlier bundle" if group else "no earlier bundle was deployed"
            raise RinglessError(f"{whose}, so there is none to go back to")
        bundle.verify(study.bundles / earlier.bundle, study.keys.public)
        line = line_of(deployments, group)
        later = [deployment for deployment in line[: line.index(earlier)] if deployment.group == group]
        if line[len(later)] == earlier:
            _withdraw(connection, later)
            _change(connection, earlier, utc=time.time())
        else:
            # The study has moved on, so the group keeps a deployment of its own. Its number says when they parted.
            *others, first = later
            _withdraw(connection, others)
            left = {"bundle": first.bundle, "utc": first.utc, "withdrawn": True, "group": group, "why": ROLLED_BACK}
            connection.execute(_table.insert().values(left))
            _change(connection, first, bundle=earlier.bundle, utc=time.time(), on_trial=False, canary=None)
    return earlier.bundle


def rejoin(study: Study, group: str) -> str:
    """The group gives up its own bundles, and runs what the rest of the study runs from now on."""
    with study.store.begin() as connection:
        check_group(connection, group)
        deployments = history(connection)
        own = [deployment for deployment in line_of(deployments, group) if deployment.group != EVERYONE]
        if not own or not (shared := line_of(deployments, EVERYONE)):
            raise RinglessError("that needs a group with a bundle of its own, and a bundle for the whole study")
        bundle.verify(study.bundles / shared[0].bundle, study.keys.public)
        _withdraw(connection, own)
    return shared[0].bundle


def refused_by_canaries(deployments: Sequence[Deployment]) -> list[Deployment]:
    """Those that were withdrawn without a person asking, and that nobody has deployed anything after."""
    latest = {deployment.group: deployment for deployment in sorted(deployments, key=attrgetter("utc"))}
    return [deployment for deployment in latest.values() if deployment.why not in (None, ROLLED_BACK)]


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
