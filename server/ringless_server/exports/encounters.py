"""Each time that a bird was named, at a time that is certain."""

from collections.abc import Iterator
from typing import NamedTuple

from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.day import Day
from ringless_server.evidence.names import Identity, Source
from ringless_server.evidence.visits import Visit


class Encounter(NamedTuple):
    """`bundle` is given only if it was a model that named the bird."""

    bird: str
    source: Source
    bundle: str | None
    utc: float


def _encounter(who: Identity | None, bundle: str | None, utc: float) -> Encounter | None:
    return (
        Encounter(who.bird, who.source, bundle if who.source == "model" else None, utc)
        if who and who.is_named
        else None
    )


def of_visit(visit: Visit) -> Encounter | None:
    track = visit.answer
    return _encounter(visit.who, track.bundle if track else None, visit.start) if visit.synchronised else None


def encounters(day: Day) -> Iterator[Encounter]:
    """Visits, calls, and labelled pictures that have a day and no time. Those count as taken at noon."""
    if day.day == UNDATED:
        return
    noon, calls = (day.start + day.end) / 2, (call for call in day.calls if call.synchronised is not False)
    yield from filter(None, map(of_visit, day.visits))
    yield from filter(None, (_encounter(day.caller(call), call.bundle, call.utc or noon) for call in calls))
    untimed = (picture for picture in day.pictures if picture.utc is None)
    yield from filter(None, (_encounter(day.known_in(picture), None, noon) for picture in untimed))
