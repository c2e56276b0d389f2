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
from ringless_server.inference.census.counting import Count, Method, answers, count_birds
from ringless_server.inference.identify_calls import Named, calls_in, name_clip
from ringless_server.inference.tabulate import each_file
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import SOUNDS, walk
from ringless_shared.io.media_lists import Listed, read_list
from ringless_shared.records import DUET, UNKNOWN

COLUMNS = ("file", "cluster", "nearest", "confidence", "kind", "start", "end", "snr", "song", "individual", "note")
_SAME_VOICE = 0.4
"""Calls at the same moment that are less alike than this are two birds answering each other."""


@dataclass(frozen=True)
class Entry:
    file: Path
    call: Named
    hearing: Hearing


def from_files(
    listener: Listener, paths: list[Path], cropped: bool, zone: tzinfo | None, order: Order | None, skipped: list[str]
) -> list[Entry]:
    """A CSV list may say each file's `kind`, `song`, `recorder` and `recorded_at`. Its labels are never read."""
    listener.need(detector=not cropped, voice=True)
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
            found.append(Entry(item.path, call, Hearing(facts["station"], start, call.end - call.start, song)))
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
    listener.need(detector=False, voice=True)
    sounds = schema.sounds
    query = select(sounds).where(schema.standing_call, ~sounds.c.imported, sounds.c.arrived.is_not(None))
    query = query.where(func.lower(sounds.c.station).in_([one.lower() for one in stations])) if stations else query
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
                Entry(study.media / row.path, name_clip(listener, clip_of(study, row), row.kind), hearing_of(row, None))
            ],
            skipped,
        )
    )


class Result(NamedTuple):
    """`rows` are under COLUMNS. `counted` are the calls that the counts' own rows refer to."""

    rows: list[tuple[object, ...]]
    counts: list[Count]
    counted: list[Entry]
    notes: list[str]


def census_of_calls(listener: Listener, entries: list[Entry], method: Method, least_snr: float = 6) -> Result:
    """A song on several recorders counts by its clearest."""
    # The paper's method takes the calls as they come. Otherwise even ties must not depend on the order.
    if method != "lamda":
        order = sorted(range(len(entries)), key=lambda one: (-entries[one].call.snr, _content(entries[one])))
    else:
        order = list(range(len(entries)))
    heard = [entries[one] for one in order]
    voiced = [one.call.voiced for one in heard]
    looks = [listener.galleries[one.kind].looks(one.embedding) if one else np.zeros(0) for one in voiced]

    def alike(first: int, second: int) -> bool:
        one, other = voiced[first], voiced[second]
        if not (one and other and one.kind == other.kind):
            return False
        return listener.galleries[one.kind].likeness(looks[first], looks[second]) >= _SAME_VOICE

    best = clearest(same_songs([one.hearing for one in heard], alike), np.array([one.call.snr for one in heard]))
    counted = [int(one) for one in np.unique(best) if voiced[one] and heard[one].call.snr >= least_snr]
    kinds = np.array([one.kind for index in counted if (one := voiced[index])])
    counts = count_birds(kinds, [looks[one] for one in counted], method, measured=False)
    found = {counted[row]: answer for row, answer in answers(counts).items()}

    def row(index: int) -> tuple[object, ...]:
        call, answer = heard[index].call, found.get(best[index])
        note = "unplaced" if answer and answer[0] is None else "repeat" if answer and best[index] != index else None
        if answer is None:
            note = "faint" if call.voiced else DUET if call.kind == DUET else "no voice model"
        individual = call.voiced.verdict.individual if call.voiced else UNKNOWN
        facts = call.kind, call.start, call.end, round(call.snr, 1), int(best[index]) + 1, individual, note
        return str(heard[index].file), *(answer or [None] * 3), *facts

    rows = [row(index) for index in np.argsort(order)]
    reasons = {
        "repeat": "were the same song on another recorder, and count once",
        "faint": f"were under {least_snr:g} dB above the noise, and are unassigned",
        DUET: "were duets, and are unassigned",
        "no voice model": "were of a kind with no voice model, and are unassigned",
    }
    tally = {why: sum(one[-1] == note for one in rows) for note, why in reasons.items()}
    return Result(
        rows,
        counts,
        [heard[one] for one in counted],
        [f"{count} calls {why}." for why, count in tally.items() if count],
    )


def _content(entry: Entry) -> bytes:
    return entry.call.voiced.embedding.tobytes() if entry.call.voiced else b""
