"""A census of recordings, of files that are one call each, or of the calls that the stations have sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select

from ringless_models.sound.listener import Listener
from ringless_models.sound.songs import Hearing, clearest, same_songs
from ringless_server.datasets.voice import clip_of, hearing_of
from ringless_server.db import schema
from ringless_server.fleet.nights import noon_of
from ringless_server.imports.calls import call_facts
from ringless_server.inference.census.counting import Count, Method, Placement, count_birds, placements
from ringless_server.inference.identify_calls import Named, calls_in, name_clip
from ringless_server.inference.tabulate import each_file
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import SOUNDS, walk
from ringless_shared.io.media_lists import Listed, read_list
from ringless_shared.records import DUET, UNKNOWN

_SAME_VOICE = 0.4
"""Calls at the same moment that are less alike than this are two birds answering each other."""


class CensusRow(NamedTuple):
    file: str
    cluster: int | None
    nearest: int | None
    confidence: float | None
    kind: str
    start: float
    end: float
    snr: float
    song: int
    individual: str
    note: str | None


COLUMNS = CensusRow._fields


@dataclass(frozen=True)
class Entry:
    file: Path
    call: Named
    hearing: Hearing
    listed_as: str
    """In the result. A study's own file goes by its path within the study, which holds if the study moves."""


def from_files(
    listener: Listener, paths: list[Path], cropped: bool, zone: tzinfo | None, order: Order | None, skipped: list[str]
) -> list[Entry]:
    """A CSV list may say each file's `kind`, `song`, `recorder` and `recorded_at`. Its labels are never read."""
    listener.require(detector=not cropped, voice=True)
    listed = []
    for path in paths:
        if path.is_file() and path.suffix.lower() not in SOUNDS:
            listed += read_list(path, order, labelled=False)
        else:
            listed += [Listed(file, None, None, False) for file in walk([path], SOUNDS)]
    if not listed:
        raise RinglessError(f"there is no sound in {', '.join(map(str, paths))}")

    def entries(item: Listed) -> list[Entry]:
        facts, found = call_facts(zone or UTC, item), []
        for call in calls_in(listener, item.path, cropped, facts["kind"]):
            start, song = facts["utc"] and facts["utc"] + call.start, facts["song"] if cropped else None
            found.append(
                Entry(item.path, call, Hearing(facts["station"], start, call.end - call.start, song), str(item.path))
            )
        return found

    distinct = {item.path.resolve(): item for item in listed}
    return list(each_file(distinct.values(), len(distinct), entries, skipped))


def from_stations(
    listener: Listener,
    study: Study,
    skipped: list[str],
    stations: Collection[str] = (),
    since: date | None = None,
    until: date | None = None,
) -> list[Entry]:
    """A night goes by the date of its evening."""
    listener.require(detector=False, voice=True)
    sounds = schema.sounds
    query = select(sounds).where(schema.standing_call, ~sounds.c.imported, sounds.c.arrived.is_not(None))
    query = query.where(func.lower(sounds.c.station).in_([name.lower() for name in stations])) if stations else query
    query = query.where(sounds.c.utc >= noon_of(study, since)) if since else query
    query = query.where(sounds.c.utc < noon_of(study, until + timedelta(1))) if until else query
    with study.store.connect() as connection:
        rows = connection.execute(query.order_by(sounds.c.utc)).all()
    if not rows and (stations or since or until):
        raise RinglessError("those stations have sent no calls from those nights")
    if not rows:
        raise RinglessError("the stations have sent no calls yet. Give the recordings to count birds in.")
    return list(
        each_file(
            rows,
            len(rows),
            lambda row: [
                Entry(
                    study.media / row.path,
                    name_clip(listener, clip_of(study, row), row.kind),
                    hearing_of(row, None),
                    f"media/{row.path}",
                )
            ],
            skipped,
        )
    )


class CensusResult(NamedTuple):
    """`counted` are the calls that the counts' own rows refer to."""

    rows: list[CensusRow]
    counts: list[Count]
    counted: list[Entry]
    notes: list[str]


def census_of_calls(listener: Listener, entries: list[Entry], method: Method, least_snr: float = 6) -> CensusResult:
    """A song on several recorders counts by its clearest."""
    # The paper's method takes the calls as they come. Otherwise even ties must not depend on the order.
    if method != "lamda":
        order = sorted(range(len(entries)), key=lambda index: (-entries[index].call.snr, _content(entries[index])))
    else:
        order = list(range(len(entries)))
    heard = [entries[index] for index in order]
    voiced = [entry.call.voiced for entry in heard]
    projected = [listener.galleries[voice.kind].project(voice.embedding) if voice else np.zeros(0) for voice in voiced]

    def alike(first: int, second: int) -> bool:
        voice, other = voiced[first], voiced[second]
        if not (voice and other and voice.kind == other.kind):
            return False
        return listener.galleries[voice.kind].likeness(projected[first], projected[second]) >= _SAME_VOICE

    best = clearest(
        same_songs([entry.hearing for entry in heard], alike), np.array([entry.call.snr for entry in heard])
    )
    counted = [int(index) for index in np.unique(best) if voiced[index] and heard[index].call.snr >= least_snr]
    kinds = np.array([voice.kind for index in counted if (voice := voiced[index])])
    counts = count_birds(kinds, [projected[index] for index in counted], method, measured=False)
    found = {counted[row]: answer for row, answer in placements(counts).items()}

    def row_of(index: int) -> CensusRow:
        call, answer = heard[index].call, found.get(best[index])
        note = (
            "unplaced" if answer and answer.cluster is None else "repeat" if answer and best[index] != index else None
        )
        if answer is None:
            note = "faint" if call.voiced else DUET if call.kind == DUET else "no voice model"
        individual = call.voiced.verdict.individual if call.voiced else UNKNOWN
        facts = call.kind, call.start, call.end, round(call.snr, 1), int(best[index]) + 1, individual, note
        return CensusRow._make([heard[index].listed_as, *(answer or Placement()), *facts])

    rows = [row_of(index) for index in np.argsort(order).tolist()]
    reasons = {
        "repeat": "were the same song on another recorder, and count once",
        "faint": f"were under {least_snr:g} dB above the noise, and are unassigned",
        DUET: "were duets, and are unassigned",
        "no voice model": "were of a kind with no voice model, and are unassigned",
    }
    tally = {why: sum(row.note == note for row in rows) for note, why in reasons.items()}
    return CensusResult(
        rows,
        counts,
        [heard[index] for index in counted],
        [f"{count} calls {why}." for why, count in tally.items() if count],
    )


def _content(entry: Entry) -> bytes:
    return entry.call.voiced.embedding.tobytes() if entry.call.voiced else b""
