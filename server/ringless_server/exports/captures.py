"""Which bird was met where on which day, and on which days each place was watched."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.dates import DAY_SECONDS, midnight
from ringless_server.evidence.day import Day
from ringless_server.evidence.effort import Effort
from ringless_server.evidence.names import SOURCES, Source
from ringless_server.evidence.observations import Call, Picture, Read
from ringless_server.evidence.sites import Site
from ringless_server.exports.encounters import encounters
from ringless_server.exports.export_filter import NOBODY, ExportFilter
from ringless_server.exports.occasions import Occasions, Stated
from ringless_shared.errors import RinglessError

_MOST_OCCASIONS = 20_000


class Detector(NamedTuple):
    """A station at one of its sites, or at none that is known."""

    station: str
    site: Site | None


class Capture(NamedTuple):
    bird: str
    occasion: int
    detector: Detector


@dataclass(frozen=True)
class Captures:
    """`met` has each capture's best source, with its bundle. `watched` has the days of effort in each occasion.

    `inferred` are the stations whose effort is not known, and is taken to run from their first record to their last.
    """

    met: dict[Capture, tuple[Source, str | None]]
    watched: dict[Detector, list[int]]
    occasions: Occasions
    inferred: list[str]

    @property
    def remarks(self) -> str:
        """With the effort that had to be inferred."""
        if not self.inferred:
            return self.occasions.heading
        return (
            f"{self.occasions.heading}\nThe effort at {', '.join(self.inferred[:20])} is not known, and was taken to "
            "run from the first record there to the last. `ringless import effort` takes the true times."
        )


def _dates(first: date, last: date) -> Iterator[date]:
    return (first + timedelta(step) for step in range((last - first).days + 1))


def _has_records(day: Day) -> bool:
    records: tuple[Read | Picture | Call, ...] = (*day.reads, *day.pictures, *day.calls)
    return day.day != UNDATED and any(record.synchronised is not False for record in records)


def _relevant_effort(wanted: ExportFilter) -> Iterator[Effort]:
    """Of the sensors that the chosen sources rest on, and not of days that have yet to come."""
    sensors = {"reader"} if "tag" in wanted.sources else set()
    sensors |= {"camera", "microphone"} if wanted.sources != ("tag",) else set()
    for period in wanted.effort:
        if period.sensor in sensors and period.start <= time.time():
            yield period._replace(end=max(period.start, min(period.end, time.time()) - 0.001))


def find_captures(wanted: ExportFilter, length: int, stated: list[Stated]) -> Captures:
    """Unless dates say otherwise, the occasions cover the encounters and the periods of effort that they fall among."""
    # Kept by day and not by occasion, since the occasions are known only at the end. Bit 0 is the day `origin`.
    met: dict[tuple[str, Detector, Source, str | None], int] = defaultdict(int)
    recorded, watched_days = defaultdict[str, list[date]](list), defaultdict[Detector, set[date]](set)
    origin: date | None = None
    last = date.min
    for day in wanted.days():
        for bird, source, bundle, utc in encounters(day):
            origin, last, detector = (
                origin or day.day,
                day.day,
                Detector(day.station, wanted.sites.at(day.station, utc)),
            )
            met[bird, detector, source, bundle] |= 1 << (day.day - origin).days
            watched_days[detector].add(day.day)
        if _has_records(day):
            recorded[day.station].append(day.day)
    if origin is None:
        raise RinglessError(NOBODY)

    first, end = origin, last
    for period in _relevant_effort(wanted):
        since, until = (wanted.study.local(utc).date() for utc in (period.start, period.end))
        watched_days[Detector(period.station, wanted.sites.at(period.station, period.start))].update(
            _dates(since, until)
        )
        if since <= last and until >= origin:
            first, end = min(first, since), max(end, until)
    inferred = sorted(set(recorded) - {period.station for period in wanted.effort})
    for station in inferred:
        for unstated in _dates(recorded[station][0], recorded[station][-1]):
            noon = midnight(wanted.study.zone, unstated) + DAY_SECONDS / 2
            if (site := wanted.sites.at(station, noon)) or not wanted.sites.of(station):
                watched_days[Detector(station, site)].add(unstated)

    first, end = wanted.first or first, wanted.last or end
    if not stated and (end - first).days // length >= _MOST_OCCASIONS:
        raise RinglessError(f"from {first} to {end} is over {_MOST_OCCASIONS} occasions. Choose fewer days.")
    occasions = Occasions.stated(stated, end) if stated else Occasions.regular(first, end, length)
    captures: dict[Capture, tuple[Source, str | None]] = {}
    for (bird, detector, source, bundle), bits in sorted(met.items(), key=lambda item: -SOURCES.index(item[0][2])):
        days = (origin + timedelta(step) for step, bit in enumerate(reversed(f"{bits:b}")) if bit == "1")
        for occasion in set(map(occasions.of, days)) - {None}:
            captures[Capture(bird, occasion or 0, detector)] = source, bundle
    if not captures:
        raise RinglessError("no bird was met on any of those occasions")
    counts = {detector: Counter(map(occasions.of, days)) for detector, days in watched_days.items()}
    watched = {detector: [own[number] for number in range(len(occasions))] for detector, own in counts.items()}
    watched = {detector: days for detector, days in watched.items() if any(days)}
    return Captures(captures, watched, occasions, [station for station in inferred if station])
