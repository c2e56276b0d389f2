"""The list of birds, and one bird's page."""

import unicodedata
from datetime import date
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, JsonValue

from ringless_server.datasets.sight import LEAST_PER_BIRD
from ringless_server.datasets.voice import LEAST_CALLS
from ringless_server.db.changed_days import UNDATED
from ringless_server.db.store import Values
from ringless_server.evidence.names import Names
from ringless_server.monitoring.digest import Example
from ringless_server.monitoring.overview import BirdTotals
from ringless_server.web.routing import TheDashboard, page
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


class WornTag(BaseModel):
    """Both days count, and either may be unknown."""

    tag: str
    first: date | None
    last: date | None

    def __str__(self) -> str:
        start, end = f" from {self.first}" if self.first else "", f" until {self.last}" if self.last else ""
        return self.tag + start + end


class BirdRow(BaseModel):
    name: str
    ring: str | None = None
    sex: str | None = None
    species: str | None = None
    notes: str | None = None
    ringed: date | None = None
    died: date | None = None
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
    test_tags: list[str]


class Bird(BirdRow):
    """`hours` has 24 counts of visits for each station. A companion's number is the flocks that they shared."""

    other_names: list[str]
    periods: list[WornTag]
    facts: dict[str, JsonValue]
    """Any of these may be sent with a change, as `shown`."""

    pictures: int
    calls: int
    portraits: list[Portrait] = Field(serialization_alias="looks")
    songs: list[Song]
    hours: dict[str, list[int]]
    companions: list[tuple[str, int]]


def data_needed(own: BirdTotals) -> str | None:
    by_voice = own.heard > own.pictures and not own.portraits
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


def spaced(by_day: dict[date, Example], most: int) -> list[Values]:
    """Evenly from the first day to the last, of those that are vouched for if there are any."""
    days = sorted(day for day, example in by_day.items() if example["source"] != "model") or sorted(by_day)
    chosen = (
        sorted({days[-1 - round(step * (len(days) - 1) / max(1, most - 1))] for step in range(most)}) if days else []
    )
    return [{**by_day[day]} | {"day": None if day == UNDATED else day} for day in chosen]


def row_of(name: str, own: BirdTotals, names: Names) -> BirdRow:
    portraits = spaced(own.portraits, 1)
    return BirdRow(
        name=name,
        **names.particulars(name)._asdict(),
        tags=list(dict.fromkeys(period.tag for period in names.tags_of(name))),
        visits=own.visits,
        last_seen=own.last or None,
        last_station=own.last_at,
        portrait=Portrait(**portraits[0]) if portraits else None,
        needs=data_needed(own),
    )


def facts_of(names: Names, bird: str) -> dict[str, JsonValue]:
    """What a change to the bird relies on."""
    particulars = {field: value and str(value) for field, value in names.particulars(bird)._asdict().items()}
    tags: list[JsonValue] = [str(period) for period in _periods(names, bird)]
    return {"name": bird, "other_names": list(names.spellings(bird)[1:]), "tags": tags, **particulars}


def _periods(names: Names, bird: str) -> list[WornTag]:
    return [
        WornTag(
            tag=period.tag,
            first=None if period.first == date.min else period.first,
            last=None if period.last == date.max else period.last,
        )
        for period in names.tags_of(bird)
    ]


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
    snapshot = dashboard.snapshot
    with dashboard.study.store.connect() as connection:
        names, listed = Names(connection), snapshot.by_last_seen
    if wanted := _for_search(whole_tag(search) or search):
        others = [
            *((name, name) for name in names.links),
            *((stated.ring or "", name) for name, stated in names.stated.items()),
            *((tag, period.individual) for tag, periods in names.periods.items() for period in periods),
        ]
        found = {names(name) for text, name in others if wanted in _for_search(text)}
        listed = [name for name in listed if name in found or wanted in _for_search(name)]
    rows = [row_of(name, snapshot.overview.birds[name], names) for name in listed[(page - 1) * _A_PAGE :][:_A_PAGE]]
    return Birds(
        birds=rows,
        total=len(listed),
        test_tags=sorted(names.test_tags),
        search=search,
        page=page,
        pages=-(-len(listed) // _A_PAGE),
    )


@page(router, "bird")
def bird(dashboard: TheDashboard, name: Name) -> Bird:
    """One bird, by any of its names or tags."""
    with dashboard.study.store.connect() as connection:
        names = Names(connection)
    own = dashboard.snapshot.overview.birds.get(name := names(name))
    if own is None:
        raise RinglessError(f"there is no bird called {name}")
    return Bird(
        **dict(row_of(name, own, names)),
        other_names=names.spellings(name)[1:],
        periods=_periods(names, name),
        facts=facts_of(names, name),
        pictures=own.pictures,
        calls=own.calls,
        portraits=[Portrait(**example) for example in spaced(own.portraits, 12)],
        songs=[Song(**example) for example in spaced(own.songs, 6)],
        hours=dict(sorted(own.hours.items(), key=lambda pair: -sum(pair[1]))),
        companions=own.companions.most_common(8),
    )


@router.get("/api/names")
def names(dashboard: TheDashboard) -> list[str]:
    """Every bird's name."""
    return sorted(dashboard.snapshot.overview.birds)
