"""The census's page."""

from collections import Counter, defaultdict
from datetime import date
from functools import lru_cache
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, JsonValue
from pydantic_core import from_json
from sqlalchemy import select

from ringless_server.curation.birds import bird_named
from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.inference.census.naming import name_cluster
from ringless_server.study.folder import Study
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import Body, FromPage, refuse_if_stale
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import read_table
from ringless_shared.records import Name

router = APIRouter(tags=["census"])

_TABLE, _RESULT = "census.csv", "census.json"
_SAMPLE = 100
CENSUS_FILES = [f"--csv={_TABLE}", f"--report={_RESULT}"]


class Listener(BaseModel):
    name: str
    calls: int
    first: date
    last: date


class Census(BaseModel):
    """`result` is that of `job`: for each kind of call its count, a plot, and each bird's examples, all in base64."""

    stations: list[Listener]
    job: Job | None
    result: dict[str, JsonValue] | None
    named: dict[int, str]
    """The census's birds whose calls are labelled by now, by their numbers."""

    earlier: list[Job]


@lru_cache(4)
def _some_calls_of_each(study: Study, table: Path) -> dict[int, list[str]]:
    sounds, calls = schema.sounds.c, defaultdict[int, list[str]](list)
    with study.store.connect() as connection:
        stored = connection.execute(select(sounds.path, sounds.id).where(sounds.purpose == "call"))
        ids = {Path(path).parts[-2:]: key for path, key in stored}
    for _, row in read_table(table, ["file", "cluster"]):
        if row["cluster"] and row.get("note") != "repeat" and (key := ids.get(Path(row["file"]).parts[-2:])):
            calls[int(row["cluster"])].append(key)
    return {number: keys[:: 1 + len(keys) // _SAMPLE] for number, keys in calls.items()}


def _named(dashboard: Dashboard, job: str) -> dict[int, str]:
    """From the labels, so that it follows a name given by command, a merge and an undo."""
    table, labels, named = dashboard.jobs.folder(job) / _TABLE, schema.call_labels.c, {}
    with dashboard.study.store.connect() as connection:
        names = Names(connection)
        for number, keys in (_some_calls_of_each(dashboard.study, table) if table.exists() else {}).items():
            votes = Counter(map(names, connection.scalars(select(labels.individual).where(labels.call.in_(keys)))))
            for bird, count in votes.most_common(1):
                if 2 * count > len(keys):
                    named[number] = bird
    return named


@page(router, "census")
def census(dashboard: TheDashboard, job: str | None = None) -> Census:
    """The stations that have heard calls, and one census: by default, the latest."""
    jobs = dashboard.jobs.latest("census", 10)
    shown = dashboard.jobs.get(job) if job else next(iter(jobs), None)
    file = dashboard.jobs.folder(shown.name) / _RESULT if shown else None
    return Census(
        stations=[
            Listener(name=name, calls=own.counts["calls"], first=own.nights[0], last=own.nights[-1])
            for name, own in sorted(dashboard.snapshot.overview.stations.items())
            if own.nights
        ],
        job=shown,
        result=from_json(file.read_bytes()) if file and file.exists() else None,
        named=_named(dashboard, shown.name) if shown and shown.state == "done" else {},
        earlier=[other for other in jobs if shown and other.name != shown.name],
    )


class Count(Body):
    """Nights go by the date of their evening. With no stations, all are counted."""

    stations: list[Name] = []
    since: date | None = None
    until: date | None = None


class NameBird(FromPage):
    number: int
    individual: Name


@router.post("/api/census")
def count(given: Count, dashboard: TheDashboard, author: Author) -> Done:
    """Start a census of the stations' calls."""
    if strange := set(given.stations) - set(dashboard.snapshot.overview.stations):
        raise RinglessError(f"{min(strange)} has sent no calls")
    nights = {name: day for name, day in (("since", given.since), ("until", given.until)) if day}
    options = [*CENSUS_FILES, *(f"--station={station}" for station in given.stations)]
    when = " ".join(f"{name} {day}" for name, day in nights.items()) or "all nights"
    text = f"{', '.join(given.stations) or 'All stations'}, {when}"
    job = dashboard.jobs.start("census", [*options, *(f"--{name}={day}" for name, day in nights.items())], author, text)
    return Done(text="Started a census", page=f"/census?job={job.name}")


@router.get("/api/census/{job}/calls.csv", response_class=FileResponse)
def calls(job: str, dashboard: TheDashboard) -> FileResponse:
    """A census's table, with a row for each call."""
    if not (file := dashboard.jobs.folder(job) / _TABLE).exists():
        raise RinglessError("that census has no result")
    return FileResponse(file, filename=f"{job}.csv")


@router.post("/api/census/{job}/name")
def name(job: str, given: NameBird, dashboard: TheDashboard, author: Author) -> Done:
    """Confirm that one of a census's birds is one bird, which labels its calls."""
    refuse_if_stale(given.shown, {"name": _named(dashboard, job).get(given.number)})
    known = dashboard.snapshot.overview.birds
    with dashboard.study.store.connect() as connection:
        bird = bird_named(Change(connection), given.individual, known)
    named = name_cluster(dashboard.study, dashboard.jobs.folder(job) / _TABLE, given.number, bird, author)
    dashboard.refresh()
    kept = f". {named.kept} others keep the name that a person gave them." if named.kept else ""
    return Done(text=f"Named {named.labelled} calls {bird}{kept}")
