"""A few kB for each station's day, from which the pages are made, so that they cost the same in any size of study."""

import time
from collections import Counter, defaultdict
from itertools import combinations
from typing import Any

from sqlalchemy import Connection, func, select

from ringless_server.curation.questions import questions_of
from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.evidence.day import Day, Identity
from ringless_server.evidence.names import Names
from ringless_server.evidence.visits import Visit, flocks, visits_of
from ringless_server.study.folder import Study
from ringless_shared.records import NOT_OURS, UNKNOWN

_LARGEST_FLOCK = 30
"""Larger ones say little of who keeps company with whom, and have very many pairs."""

_days = schema.days


def _birds(day: Day, visits: list[Visit]) -> dict[str, dict[str, Any]]:
    birds: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"hours": Counter(), "pictures": 0, "calls": 0, "heard": 0, "last": 0}
    )
    for visit in (one for one in visits if one.synchronised):
        bird = birds[visit.who.name]
        bird["hours"][day.study.local(visit.start).hour] += 1
        bird["last"] = max(bird["last"], visit.end)
    for shot in (one for one in day.shots if one.row.arrived):
        (found,) = shot.birds if shot.birds and not shot.is_crowded else [None]
        guess = found and found["verdict"] and Identity(found["verdict"]["individual"], "model")
        if who := (known := day.known_in(shot)) or guess:
            bird = birds[who.name]
            bird["pictures"] += bool(known)
            bird["last"] = max(bird["last"], (shot.row.synchronised is not False and shot.row.utc) or 0)
            merit = [bool(known), found["found"] if found else 0]
            if merit > bird.get("picture", {}).get("merit", []):
                bird["picture"] = {
                    "id": shot.row.id,
                    "box": found and found["box"],
                    "source": who.source,
                    "merit": merit,
                }
    for call in (one for one in day.calls if one["arrived"]):
        if who := call["label"] or (call["individual"] and Identity(call["individual"], "model")):
            bird = birds[who.name]
            bird["calls"], bird["heard"] = bird["calls"] + bool(call["label"]), bird["heard"] + 1
            bird["last"] = max(bird["last"], (call["synchronised"] is not False and call["utc"]) or 0)
            merit = [bool(call["label"]), call["snr"] or 0]
            if merit > bird.get("call", {}).get("merit", []):
                bird["call"] = {"id": call["id"], "kind": call["kind"], "source": who.source, "merit": merit}
    return {name: bird for name, bird in birds.items() if name not in (UNKNOWN, NOT_OURS)}


def _digest(day: Day, visits: list[Visit]) -> dict[str, Any]:
    pairs, birds = Counter[tuple[str, str]](), _birds(day, visits)
    for flock in flocks(visits, day.study.settings.flock_gap):
        if len(members := sorted({one.who.name for one in flock})) <= _LARGEST_FLOCK:
            pairs.update(combinations(members, 2))
    taken = [one.row for one in day.shots if one.row.arrived and one.row.trigger != "import"]
    last_read = next((one.utc for one in reversed(day.reads) if one.synchronised), None)
    return {
        "birds": birds,
        "pairs": [[*pair, count] for pair, count in pairs.items()],
        "last_read": last_read,
        "last_picture": taken and {"id": taken[-1].id, "utc": taken[-1].utc},
        "untagged": sum(one.trigger in ("motion", "sensor") and one.utc > (last_read or 0) for one in taken),
        "calls": sum(not one["imported"] for one in day.calls),
    }


def _counts(day: Day) -> dict[str, int]:
    pictures = schema.pictures
    more: dict[str, list[Any]] = {
        "reads": [],
        "pictures": [pictures.c.arrived.is_not(None), pictures.c.trigger != "import"],
        "imported": [pictures.c.trigger == "import"],
        "tagged": [pictures.c.arrived.is_not(None), pictures.c.tag.is_not(None)],
        "visits": [schema.visits.c.individual != NOT_OURS],
    }
    tables = {"reads": schema.reads, "visits": schema.visits}
    counts = (
        select(func.count()).where(day.holds(tables.get(name, pictures)), *own).scalar_subquery()
        for name, own in more.items()
    )
    return dict(zip(more, day.connection.execute(select(*counts)).one(), strict=True))


def counts_by_station(study: Study, connection: Connection) -> dict[str, Counter[str]]:
    """Exact, since days that have changed since their digest are counted afresh."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in connection.execute(
        select(*_days.c["station", "day", "counts"], _days.c.touched == _days.c.digested)
    ).all():
        totals[row.station].update(row.counts if row[3] else _counts(Day(study, connection, row.station, row.day)))
    return totals


def digest_days(study: Study, seconds: float = float("inf"), *conditions: Any) -> int:
    """Of those that have changed, the newest first, for about so long. Returns how many it did."""
    until, done = time.monotonic() + seconds, 0
    with study.store.connect() as connection:
        changed = select(*_days.c["station", "day", "touched"]).where(_days.c.touched != _days.c.digested, *conditions)
        names = Names(connection)
        for station, date, touched in connection.execute(changed.order_by(_days.c.day.desc())).all():
            day = Day(study, connection, station, date)
            visits = visits_of(day, names, study.settings.visit_gap)
            values = {"digested": touched, "counts": _counts(day), "digest": _digest(day, visits)}
            said = (visit.said["individual"] for visit in visits if visit.said)
            values["names"] = sorted({*said, *(visit.who.name for visit in visits)})
            doubts = questions_of(day, visits, names)
            connection.rollback()
            connection.execute(_days.update().where(_days.c.station == station, _days.c.day == date).values(values))
            here = (schema.doubts.c.station == station) & (schema.doubts.c.day == date)
            connection.execute(schema.doubts.delete().where(here, schema.doubts.c.kind != "stranger"))
            for table in [schema.doubts] * bool(doubts):
                connection.execute(table.delete().where(table.c.id.in_([one["id"] for one in doubts])))
                add_new(connection, table, doubts)
            connection.commit()
            done += 1
            if time.monotonic() > until:
                break
    return done
