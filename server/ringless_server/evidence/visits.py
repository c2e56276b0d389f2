"""A day's visits from all the evidence: what a model saw, what a reader read, and what a person labelled."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from ringless_server.evidence.day import SOURCES, Day, DayPicture, Identity, Source, first_of
from ringless_server.evidence.visit_tags import tag_of_visit
from ringless_shared.records import NOT_OURS, UNKNOWN

_FURTHER_SECONDS = 3600


@dataclass(slots=True)
class Visit:
    """`said` is the model's record of it, and `shots` are its pictures that show one bird."""

    station: str
    start: float
    end: float
    who: Identity
    gap: float
    synchronised: bool
    said: dict[str, Any] | None = None
    known: Identity | None = None
    reads: int = 0
    shots: list[DayPicture] = field(default_factory=list)

    @property
    def is_named(self) -> bool:
        return self.who.name not in (UNKNOWN, NOT_OURS)


def _by_reads(day: Day, gap: float) -> list[Visit]:
    """A visit belongs to the day on which it began, however long a bird roosts."""
    visits: list[Visit] = []
    open_: dict[tuple[str, str], Visit] = {}

    def take(reads: list[Any], may_begin: bool) -> None:
        for utc, tag, boot, _, _, synchronised, seconds in reads:
            visit = open_.get((tag, boot))
            if visit is None or utc - visit.end > gap:
                if not may_begin:
                    continue
                visit = open_[tag, boot] = Visit(day.station, utc, utc, Identity(tag, "tag"), gap, synchronised)
                visits.append(visit)
            visit.end, visit.reads = max(visit.end, utc + (seconds or 0)), visit.reads + 1

    if day.reads:
        take(day.reads_between(day.start - gap - _FURTHER_SECONDS, day.start) + day.reads, True)
    until = day.end
    while any(visit.end + gap >= until for visit in open_.values() if visit.start >= day.start):
        take(day.reads_between(until, until := until + _FURTHER_SECONDS), False)
    return [visit for visit in visits if visit.start >= day.start]


def _by_model(day: Day) -> Iterator[Visit]:
    boots: dict[str | None, list[DayPicture]] = defaultdict(list)
    for shot in (one for one in day.shots if one.birds):
        boots[shot.row.boot].append(shot)
    for said in day.model_visits:
        boot, first, seconds = said["boot"], said["monotonic"], said["seconds"]
        own, moment = boots[boot], attrgetter("moment")
        shots = own[
            bisect_left(own, first - 0.001, key=moment) : bisect_right(own, first + seconds + 0.001, key=moment)
        ]
        tag = tag_of_visit(
            [(one.moment, len(one.birds or ())) for one in shots], day.tags_near(boot, first, first + seconds)
        )
        alone = [one for one in shots if not one.is_crowded]
        # Pictures of one bird say nothing of a visit that overlaps another.
        labels = Counter(one.label for one in alone if one.label) if len(alone) == len(shots) else Counter()
        label = next((one for one, count in labels.items() if len(labels) == 1 or 2 * count > len(shots)), None)
        who = Identity(said["individual"], "model")
        visit = Visit(
            day.station, said["utc"], said["utc"] + seconds, who, said["gap"], said["synchronised"], said, shots=alone
        )
        visit.known = first_of(SOURCES, label, Identity(tag, "tag") if tag else None)
        said["tag"] = tag or None
        yield visit


def _by_labels(day: Day, gap: float) -> Iterator[Visit]:
    """For timed pictures that no model has looked at."""
    visits: dict[Identity, Visit] = {}
    for shot in day.shots:
        if shot.label and shot.birds is None and (utc := shot.row.utc) is not None:
            visit = visits.get(shot.label)
            if visit is None or utc - visit.end > gap:
                visit = visits[shot.label] = Visit(
                    day.station, utc, utc, shot.label, gap, shot.row.synchronised is not False
                )
                yield visit
            visit.end = utc
            visit.shots.append(shot)


def visits_of(day: Day, names: Callable[[str], str], gap: float, sources: Collection[Source] = SOURCES) -> list[Visit]:
    """In order. A stay that both a reader and the camera saw is one visit."""
    visits = []
    for visit in _by_model(day):
        tag = (visit.said or {}).get("tag")
        if who := first_of(sources, visit.known, Identity(tag, "tag") if tag else None, visit.who):
            visit.who = who
            visits.append(visit)
    visits += [one for one in list(_by_labels(day, gap)) if one.who.source in sources]
    of_bird = defaultdict(list)
    for visit in sorted(visits, key=lambda one: one.start):
        for name in {names(visit.who.name), names((visit.said and visit.said["tag"]) or visit.who.name)}:
            of_bird[name].append(visit)
    for stay in _by_reads(day, gap) if "tag" in sources else []:
        own = of_bird.get(names(stay.who.name), [])
        same = [
            one
            for one in own[: bisect_right(own, stay.end + 1, key=lambda one: one.start)][-50:]
            if one.end >= stay.start - 1
        ]
        if not same:
            visits.append(stay)
            continue
        same[0].start, same[-1].end = min(same[0].start, stay.start), max(same[-1].end, stay.end)
        same[0].reads += stay.reads
        for one in same:
            one.who = stay.who if one.who.source == "model" else one.who
    return sorted(visits, key=lambda one: (one.start, one.who.name))


def flocks(visits: list[Visit], gap: float) -> Iterator[list[Visit]]:
    """Of one station's named visits: runs with no lull longer than `gap`."""
    flock, end = list[Visit](), 0.0
    for visit in (one for one in visits if one.is_named and one.synchronised):
        if flock and visit.start - end > gap:
            yield flock
            flock = []
        flock.append(visit)
        end = max(end, visit.end)
    if flock:
        yield flock
