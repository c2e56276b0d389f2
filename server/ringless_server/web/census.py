"""The census's page."""

from datetime import date

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, JsonValue
from pydantic_core import from_json

from ringless_server.curation.birds import bird_named
from ringless_server.curation.changes import Change
from ringless_server.web.jobs import Job
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.records import Name

router = APIRouter(tags=["census"])

_TABLE, _RESULT = "census.csv", "census.json"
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
    earlier: list[Job]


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
        earlier=[other for other in jobs if shown and other.name != shown.name],
    )


class Count(Frozen):
    """Nights go by the date of their evening. With no stations, all are counted."""

    stations: list[Name] = []
    since: date | None = None
    until: date | None = None


class NameBird(Frozen):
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
    from ringless_server.inference.census.naming import name_cluster

    known = dashboard.snapshot.overview.birds
    with dashboard.study.store.connect() as connection:
        bird = bird_named(Change(connection), given.individual, known)
    count = name_cluster(dashboard.study, dashboard.jobs.folder(job) / _TABLE, given.number, bird, author)
    dashboard.refresh()
    return Done(text=f"Named {count} calls {bird}")
