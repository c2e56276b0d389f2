"""A few kB for each station's day, from which the pages are drawn, so that they cost the same in any size of study."""

import time
from collections import Counter, defaultdict
from datetime import timedelta
from typing import NotRequired, TypedDict

from sqlalchemy import Connection, func, null, select

from ringless_server.curation.questions import questions_of, store_questions
from ringless_server.db import schema
from ringless_server.db.basis import note_settings
from ringless_server.db.changed_days import UNDATED, touch_known
from ringless_server.evidence.day import Day
from ringless_server.evidence.flocks import Flock, gather
from ringless_server.evidence.names import Identity, Names, Source
from ringless_server.evidence.visit_tags import store_marks, true_birds
from ringless_server.study.folder import Study

_days = schema.days
_COUNTING_SECONDS = 1


class Example(TypedDict):
    """A bird's best picture or call of a day. Those that are vouched for have the higher `merit`."""

    id: str
    source: Source
    merit: list[float]
    box: NotRequired[list[float] | None]
    kind: NotRequired[str | None]


class BirdDay(TypedDict):
    """`hours` counts visits by the hour in which they began. `pictures` and `calls` count those vouched for."""

    hours: dict[str, int]
    pictures: int
    calls: int
    heard: int
    last: float
    picture: Example | None
    call: Example | None


class LastPicture(TypedDict):
    id: str
    utc: float


class Digest(TypedDict):
    """Birds go by a name from their records, so that a rename leaves the digest true.

    `overnight` describes the visits that cross either midnight, on which the neighbouring days depend.
    """

    birds: dict[str, BirdDay]
    flocks: list[tuple[float, float, list[str]]]
    flock_gap: float
    overnight: list[str]
    last_read: float | None
    last_picture: LastPicture | None
    untagged: int
    calls: int


class _Birds:
    def __init__(self) -> None:
        self.days: dict[str, BirdDay] = {}
        self._keys: dict[str, str] = {}

    def key(self, who: Identity) -> str:
        return self._keys.setdefault(who.bird, who.recorded)

    def met(self, who: Identity, utc: float | None) -> BirdDay:
        if (key := self.key(who)) not in self.days:
            self.days[key] = BirdDay(hours={}, pictures=0, calls=0, heard=0, last=0, picture=None, call=None)
        self.days[key]["last"] = max(self.days[key]["last"], utc or 0)
        return self.days[key]


def _better(held: Example | None, offered: Example) -> Example:
    return held if held and held["merit"] >= offered["merit"] else offered


def _add_pictures(day: Day, birds: _Birds) -> None:
    for picture in (picture for picture in day.pictures if picture.arrived and not picture.is_crowded):
        found, known = picture.birds[0] if picture.birds else None, day.known_in(picture)
        guess = found["verdict"]["individual"] if found and found["verdict"] else None
        # One picture that the model misnamed does not put that bird at the station.
        who = known or (day.visitor_in(picture) or day.shown_in(picture, guess) if found else None)
        if who and who.is_named:
            bird = birds.met(who, None if picture.synchronised is False else picture.utc)
            bird["pictures"] += bool(known)
            merit = [bool(known), found["found"] if found else 0]
            example = Example(id=picture.id, box=found["box"] if found else None, source=who.source, merit=merit)
            bird["picture"] = _better(bird["picture"], example)


def _add_calls(day: Day, birds: _Birds) -> None:
    for call in (call for call in day.calls if call.arrived):
        if (who := day.caller(call)) and who.is_named:
            bird = birds.met(who, None if call.synchronised is False else call.utc)
            vouched = bool(call.label) and who.source == "person"
            bird["calls"], bird["heard"] = bird["calls"] + vouched, bird["heard"] + 1
            example = Example(id=call.id, kind=call.kind, source=who.source, merit=[vouched, call.snr or 0])
            bird["call"] = _better(bird["call"], example)


def digest_of(day: Day) -> Digest:
    birds, flocks = _Birds(), list[Flock[str]]()
    for visit in (visit for visit in day.visits if visit.synchronised and visit.who.is_named):
        hours, hour = birds.met(visit.who, visit.end)["hours"], str(day.study.local(visit.start).hour)
        hours[hour] = hours.get(hour, 0) + 1
        gather(flocks, Flock(visit.start, visit.end, [birds.key(visit.who)]), day.study.settings.flock_gap)
    _add_pictures(day, birds)
    _add_calls(day, birds)
    taken = [picture for picture in day.pictures if picture.arrived and picture.trigger != "import"]
    last_read = next((read.utc for read in reversed(day.reads) if read.synchronised), None)
    untagged = (picture for picture in taken if picture.trigger in ("motion", "sensor"))
    return Digest(
        birds=birds.days,
        flocks=[(flock.start, flock.end, sorted(set(flock.members))) for flock in flocks],
        flock_gap=day.study.settings.flock_gap,
        overnight=[
            f"{visit.who.recorded} {visit.start} {visit.end}"
            for visit in day.overlapping_visits
            if visit.start < day.start + day.gap or visit.end >= day.end - day.gap
        ],
        last_read=last_read,
        last_picture=LastPicture(id=taken[-1].id, utc=taken[-1].utc or 0) if taken else None,
        untagged=sum((picture.utc or 0) > (last_read or 0) for picture in untagged),
        calls=sum(not call.imported for call in day.calls),
    )


def _counts(day: Day) -> dict[str, int]:
    pictures, arrived = schema.pictures, schema.pictures.c.arrived.is_not(None)
    conditions = {
        "reads": day.holds(schema.reads),
        "pictures": day.holds(pictures) & arrived & (pictures.c.trigger != "import"),
        "imported": day.holds(pictures) & (pictures.c.trigger == "import"),
        "tagged": day.holds(pictures) & arrived & pictures.c.tag.is_not(None),
    }
    counts = (select(func.count()).where(condition).scalar_subquery() for condition in conditions.values())
    return dict(zip(conditions, day.connection.execute(select(*counts)).one(), strict=True))


def counts_by_station(study: Study, connection: Connection) -> dict[str, Counter[str]]:
    """Days that have changed since their digest are counted afresh.

    Building their visits gets a second, newest first. Any days left over count with the visits of their last digest.
    """
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    until, names = time.process_time() + _COUNTING_SECONDS, Names(connection)
    stations = set(connection.scalars(select(schema.stations.c.name)))
    query = select(*_days.c["station", "day", "counts"], _days.c.touched != _days.c.digested)
    for station, date, counts, changed, *_ in connection.execute(query.order_by(_days.c.day.desc())).all():
        if changed:
            counts = (counts or {}) | _counts(day := Day(study, connection, names, station, date))
            if station in stations and time.process_time() < until:
                counts["visits"] = len(day.visits)
        totals[station].update(counts)
    return totals


def _digest_day(day: Day, touched: int) -> None:
    connection, this = day.connection, (_days.c.station == day.station) & (_days.c.day == day.day)
    digest, questions, marks = digest_of(day), questions_of(day), true_birds(day)
    counts, earlier = _counts(day) | {"visits": len(day.visits)}, connection.scalar(select(_days.c.digest).where(this))
    sounds = connection.scalar(select(schema.sounds.c.id).where(day.holds(schema.sounds)).limit(1))
    connection.rollback()
    values = {"digested": touched, "counts": counts, "digest": digest, "names": day.names_used}
    is_empty = not (day.reads or day.pictures or marks or sounds)  # As after an import was undone.
    connection.execute(_days.update().where(this).values(values | {"digest": null()} if is_empty else values))
    if ([] if is_empty else digest["overnight"]) != (earlier["overnight"] if earlier else []) and day.day != UNDATED:
        neighbours = _days.c.day.in_([day.day - timedelta(1), day.day + timedelta(1)])
        touch_known(connection, _days.c.station == day.station, neighbours, _days.c.touched == _days.c.digested)
    store_questions(day, questions)
    store_marks(day, marks)
    note_settings(connection, day.study.basis)
    connection.commit()


def digest_days(study: Study, seconds: float = float("inf")) -> int:
    """Of those that have changed, the newest first, for about so long. Returns how many it did."""
    until, done = time.monotonic() + seconds, 0
    changed = select(*_days.c["station", "day", "touched"]).where(_days.c.touched != _days.c.digested)
    with study.store.connect() as connection:
        for _ in range(3):  # A day that is done may put its neighbours out of date, and they theirs.
            days = connection.execute(changed.order_by(_days.c.day.desc())).all()
            if not days:
                break
            names = Names(connection)
            for station, date, touched in days:
                _digest_day(Day(study, connection, names, station, date), touched)
                done += 1
                if time.monotonic() > until:
                    return done
    return done
