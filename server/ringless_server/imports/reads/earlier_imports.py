"""Finding a log's reads in the study at another station, or with day and month swapped.

A bird is not at two stations in the same second, nor at one in the same seconds on two days. So where a day's first
reads are all in the study under such another reading, that is an earlier import of the same log.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from ringless_server.imports.reads.parsed_log import ParsedLog, Part
from ringless_server.imports.reads.read_ids import station_mark, stored_reads

_READS_IN_A_SAMPLE = 10
_CONVINCING_READS = 5
_SAMPLES_OF_A_PART = 6


@dataclass(frozen=True)
class _Sample:
    """The first reads of one day. `marks` are under the log's own order of dates, and then under each other one."""

    marks: list[list[str]]
    pattern: tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class EarlierImport:
    """Where the study has reads that the log gives to `station`. `midnights` are those that its dates were given.

    `whole` says that it seems to have all of them, and `several` that more than one read shows this.
    """

    station: str
    held_at: str
    midnights: np.ndarray
    other_dates: bool
    whole: bool
    several: bool


def _samples(part: Part, readings: list[np.ndarray]) -> list[_Sample]:
    days = readings[0][part.rows["date"]]
    distinct = np.unique(days)
    samples = []
    for day in distinct[np.unique(np.linspace(0, len(distinct) - 1, _SAMPLES_OF_A_PART).astype(int))]:
        first = part.only(np.flatnonzero(days == day)[:_READS_IN_A_SAMPLE])
        marks: list[list[str]] = [
            [] if np.isnan(midnights[first.rows["date"]]).any() else first.marks(midnights).to_pylist()
            for midnights in readings
        ]
        samples.append(_Sample(marks, tuple(first.rows[["tag", "clock"]].tolist())))
    return samples


def _held(connection: Connection, stations: Collection[str], marks: list[list[str]]) -> dict[str, list[bool]]:
    """For each station that has any, which of these samples it has whole."""
    prefixes = {station_mark(station): station for station in stations}
    firsts = [f"{prefix}-{own[0]}" for prefix in prefixes for own in marks if own]
    found = {}
    for prefix in {key.partition("-")[0] for key, _, _ in stored_reads(connection, firsts)}:
        ids = [[f"{prefix}-{mark}" for mark in own] for own in marks]
        held = {key for key, _, _ in stored_reads(connection, [key for own in ids for key in own])}
        found[prefixes[prefix]] = [bool(own) and held.issuperset(own) for own in ids]
    return found


def earlier_imports(connection: Connection, log: ParsedLog, stations: Collection[str]) -> list[EarlierImport]:
    """`stations` are the study's."""
    readings = [log.clock.midnights, *log.other_midnights]
    by_station, counts = defaultdict[str, list[_Sample]](list), Counter[str]()
    for part in log.parts():
        by_station[part.station] += _samples(part, readings)
        counts[part.station] += len(part.rows)
    found = []
    for station, samples in by_station.items():
        in_place = _held(connection, [station], [sample.marks[0] for sample in samples]).get(station)
        absent = [sample for turn, sample in enumerate(samples) if not (in_place and in_place[turn])]
        patterns = Counter(sample.pattern for sample in samples)
        for turn, midnights in enumerate(readings if absent else []):
            candidates = [other for other in stations if turn or other != station]
            for held_at, held in _held(connection, candidates, [sample.marks[turn] for sample in absent]).items():
                # Reads that come at the same times every day, as a marker tag's do, prove nothing about their dates.
                convincing = any(
                    is_held and len(sample.pattern) >= _CONVINCING_READS and (not turn or patterns[sample.pattern] == 1)
                    for sample, is_held in zip(absent, held, strict=True)
                )
                begins_alike = held[0] and not turn and len(absent[0].pattern) > 1
                if all(held) or convincing or begins_alike:
                    found.append(EarlierImport(station, held_at, midnights, turn > 0, all(held), counts[station] > 1))
    return found
