"""The birds' pages, and what can be done to a bird."""

import unicodedata
from datetime import date
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from ringless_server.curation import birds as curation
from ringless_server.curation.changes import Change
from ringless_server.datasets.sight import LEAST_PER_BIRD
from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.names import Names
from ringless_server.monitoring.overview import BirdTotals
from ringless_server.training.enrol import LEAST_CALLS
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import FromPage, refuse_if_stale
from ringless_shared.errors import RinglessError
from ringless_shared.records import Name
from ringless_shared.tag_spellings import whole_tag

router = APIRouter(tags=["birds"])

_A_PAGE = 24
_AIM = {"pictures": 50, "calls": 20}
"""A rule of thumb."""


class Portrait(BaseModel):
    """A picture, with the bird's box if it is known."""

    id: str
    box: list[float] | None = None
    day: date | None = None
    source: str | None = None


class Song(BaseModel):
    id: str
    kind: str | None
    day: date | None
    source: str


class BirdRow(BaseModel):
    name: str
    ring: str | None = None
    sex: str | None = None
    species: str | None = None
    notes: str | None = None
    tags: list[str]
    visits: int
    last_seen: float | None
    last_station: str
    portrait: Portrait | None = Field(serialization_alias="look")
    needs: str | None


class Birds(BaseModel):
    birds: list[BirdRow]
    total: int
    search: str
    page: int
    pages: int


class Bird(BirdRow):
    """`hours` has 24 counts of visits for each station. A companion's number is the flocks that they shared."""

    other_names: list[str]
    pictures: int
    calls: int
    portraits: list[Portrait] = Field(serialization_alias="looks")
    songs: list[Song]
    hours: dict[str, list[int]]
    companions: list[tuple[str, int]]


def data_needed(own: BirdTotals) -> str | None:
    by_voice = own.heard > own.pictures and not own.looks
    things, count, days, least = (
        ("calls", own.calls, own.call_days, LEAST_CALLS)
        if by_voice
        else ("pictures", own.pictures, own.picture_days, LEAST_PER_BIRD)
    )
    if count < least:
        return f"{least - count} more labelled {things} to be learnt at all"
    if len(days) < 2:
        return f"labelled {things} from another day, to be tested on"
    return f"about {_AIM[things] - count} more labelled {things}" if count < _AIM[things] else None


def spaced(by_day: dict[date, dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """Evenly from the first day to the last, of those that are vouched for if there are any."""
    days = sorted(day for day, example in by_day.items() if example["source"] != "model") or sorted(by_day)
    chosen = (
        sorted({days[-1 - round(step * (len(days) - 1) / max(1, most - 1))] for step in range(most)}) if days else []
    )
    return [by_day[day] | {"day": None if day == UNDATED else day} for day in chosen]


def _row(name: str, own: BirdTotals, names: list[str], particulars: dict[str, Any]) -> dict[str, Any]:
    facts = {
        "name": name,
        "tags": [spelling for spelling in names if whole_tag(spelling)],
        "visits": own.visits,
        "needs": data_needed(own),
    }
    return (
        particulars
        | facts
        | {
            "last_seen": own.last or None,
            "last_station": own.last_at,
            "portrait": next(iter(spaced(own.looks, 1)), None),
        }
    )


@lru_cache(100_000)
def _for_search(text: str) -> str:
    """Without case, accents, spaces or punctuation, in which the spellings of a ring or a name differ."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
    return letters or text.strip()


@page(router, "birds")
def birds(
    dashboard: TheDashboard,
    search: Annotated[str, Query(max_length=200)] = "",
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Birds:
    """The birds, the last seen first. `search` is part of a name, ring or tag."""
    snapshot, table = dashboard.snapshot, schema.birds
    with dashboard.study.store.connect() as connection:
        names, listed = Names(connection), snapshot.by_last_seen
        if wanted := _for_search(whole_tag(search) or search):
            others = [
                *names.aliases.items(),
                *((row.ring or "", row.name) for row in connection.execute(select(table))),
            ]
            found = {bird for text, bird in others if wanted in _for_search(text)}
            listed = [name for name in listed if name in found or wanted in _for_search(name)]
        shown = listed[(page - 1) * _A_PAGE : page * _A_PAGE]
        particulars = {
            row.name: row._asdict() for row in connection.execute(select(table).where(table.c.name.in_(shown)))
        }
    rows = [
        BirdRow(**_row(name, snapshot.overview.birds[name], names.spellings(name), particulars.get(name, {})))
        for name in shown
    ]
    return Birds(birds=rows, total=len(listed), search=search, page=page, pages=-(-len(listed) // _A_PAGE))


@page(router, "bird")
def bird(dashboard: TheDashboard, name: Name) -> Bird:
    """One bird, by any of its names or tags."""
    with dashboard.study.store.connect() as connection:
        names = Names(connection)
        own = dashboard.snapshot.overview.birds.get(name := names(name))
        if own is None:
            raise RinglessError(f"there is no bird called {name}")
        row = connection.execute(select(schema.birds).where(schema.birds.c.name == name)).first()
    return Bird(
        **_row(name, own, names.spellings(name), row._asdict() if row else {}),
        other_names=names.spellings(name)[1:],
        pictures=own.pictures,
        calls=own.calls,
        portraits=[Portrait(**example) for example in spaced(own.looks, 12)],
        songs=[Song(**example) for example in spaced(own.songs, 6)],
        hours=dict(sorted(own.hours.items(), key=lambda pair: -sum(pair[1]))),
        companions=own.companions.most_common(8),
    )


class Particulars(FromPage):
    """Those that are left out stay as they are."""

    bird: Name
    ring: str | None = Field(None, max_length=200)
    sex: str | None = Field(None, max_length=200)
    species: str | None = Field(None, max_length=200)
    notes: str | None = Field(None, max_length=2000)


class Merge(FromPage):
    bird: Name
    into: Name


class NewTag(FromPage):
    bird: Name
    tag: Name


class Split(FromPage):
    """Either `name`, one of its tags or former names; or `to`, another bird, with its days and stations."""

    bird: Name
    name: Name | None = None
    to: Name | None = None
    since: date | None = None
    until: date | None = None
    stations: list[Name] = []


def _existing(dashboard: Dashboard, change: Change, name: str) -> str:
    if (bird := Names(change.connection)(name)) not in dashboard.snapshot.overview.birds:
        raise RinglessError(f"there is no bird called {name}")
    return bird


def _done(change: Change, bird: str) -> Done:
    return Done(text=change.text, change=change.number, page=f"/bird?{urlencode({'name': bird})}")


@router.post("/api/birds/describe")
def describe(given: Particulars, dashboard: TheDashboard, author: Author) -> Done:
    """Set a bird's ring, sex, species or notes."""
    with dashboard.changing(author, wait=False) as change:
        bird, values = (
            _existing(dashboard, change, given.bird),
            given.model_dump(exclude={"bird", "shown"}, exclude_unset=True),
        )
        # A field that was left as the page showed it is not an edit, and must not undo someone else's.
        edits = {
            name: text
            for name, text in values.items()
            if name not in given.shown or (text or None) != given.shown[name]
        }
        relied_on = {name: given.shown[name] for name in ("name", *edits) if name in given.shown}
        refuse_if_stale(relied_on, change.get(schema.birds, name=bird) or {"name": bird})
        curation.describe(change, bird, edits)
        change.text = f"Changed the particulars of {bird}"
    return _done(change, bird)


@router.post("/api/birds/merge")
def merge(given: Merge, dashboard: TheDashboard, author: Author) -> Done:
    """Make two birds one. Into a new name, this renames a bird."""
    with dashboard.changing(author) as change:
        known = dashboard.snapshot.overview.birds
        bird, into = _existing(dashboard, change, given.bird), curation.bird_named(change, given.into, known)
        curation.merge(change, bird, into)
        change.text = f"Merged {bird} into {into}" if into in known else f"Renamed {bird} to {into}"
    return _done(change, into)


@router.post("/api/birds/tag")
def tag(given: NewTag, dashboard: TheDashboard, author: Author) -> Done:
    """Give a bird another tag, as when it has lost one."""
    with dashboard.changing(author) as change:
        bird = _existing(dashboard, change, given.bird)
        change.text = f"Gave {bird} the tag {curation.give_tag(change, bird, given.tag)}"
    return _done(change, bird)


@router.post("/api/birds/split")
def split(given: Split, dashboard: TheDashboard, author: Author) -> Done:
    """Part two birds that were taken for one."""
    if bool(given.name) == bool(given.to) or (given.to and not (given.since or given.until or given.stations)):
        raise RinglessError("give either a tag or name to split off, or another bird with its days or stations")
    with dashboard.changing(author) as change:
        bird = _existing(dashboard, change, given.bird)
        if given.name:
            curation.split_off_name(change, bird, given.name)
            change.text = f"Split {given.name} off from {bird}"
        else:
            other = curation.bird_named(change, str(given.to), dashboard.snapshot.overview.birds)
            count = curation.split_off_media(
                change, bird, other, (given.since or date.min, given.until or date.max), given.stations
            )
            change.text = f"Moved {count} pictures and calls from {bird} to {other}"
    return _done(change, bird if bird in dashboard.snapshot.overview.birds else given.name or other)


@router.get("/api/names")
def names(dashboard: TheDashboard) -> list[str]:
    """Every bird's name."""
    return sorted(dashboard.snapshot.overview.birds)
