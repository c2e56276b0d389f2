"""Storing those of a log's reads that the study lacks, and putting right those that it has at another time."""

import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, exists, select

from ringless_server.curation.changes import Change
from ringless_server.curation.imported import replace_reads, touch_reads
from ringless_server.db import schema
from ringless_server.imports.reads.parsed_log import ParsedLog, Part
from ringless_server.imports.reads.read_ids import ranks, read_ids, stored_reads
from ringless_server.imports.run import ImportRun

_ROWS_IN_A_STATEMENT, _ROWS_IN_HAND = 100, 50_000
_WIDEST_ZONES = 26 * 3600
_TAG_BITS = 18


@dataclass
class ReadCounts:
    """`moved` were there with another time, and `left_corrected` keep a time that an earlier import corrected.

    `unshared` are the station's other reads from the same hours, where the study has none of the log's own.
    """

    added: int = 0
    already: int = 0
    moved: int = 0
    left_corrected: int = 0
    without_zone: int = 0
    held_apart: int = 0
    corrected: int = 0
    twice: int = 0
    unshared: int = 0


@dataclass(frozen=True)
class _Held:
    """For each of a part's reads, whether the study has its id, and with what time and trust."""

    found: np.ndarray
    utc: np.ndarray
    believed: np.ndarray


def _held_by_id(connection: Connection, ids: pa.Array, any_held: bool) -> _Held:
    held = _Held(np.zeros(len(ids), bool), np.zeros(len(ids)), np.zeros(len(ids), bool))
    if any_held and (rows := list(stored_reads(connection, ids.to_pylist()))):
        keys, times, believed = zip(*rows, strict=True)
        places = pc.index_in(pa.array(keys), ids).to_numpy()
        held.found[places], held.utc[places], held.believed[places] = True, times, believed
    return held


def _held_by_time(connection: Connection, part: Part, utc: np.ndarray) -> tuple[np.ndarray, int]:
    """Which reads the study has at the same station, time and tag; and how many reads it has of those hours.

    This finds those that came by another way, such as from a station and then from an export. Times are compared to
    the second if the log has no finer ones.
    """
    reads, fine = schema.reads.c, (utc % 1).any()

    def keys_of(times: np.ndarray, tags: np.ndarray) -> np.ndarray:
        return ((np.rint(times * 1000) if fine else np.floor(times)).astype(np.int64) << _TAG_BITS) + tags

    keys = keys_of(utc, part.tags.indices.to_numpy())
    distinct, which = np.unique(keys, return_inverse=True)
    counts, others = np.zeros(len(distinct), np.int64), 0
    query = select(reads.utc, reads.tag).where(
        reads.station == part.station, reads.utc >= float(utc.min()) - 0.001, reads.utc < float(utc.max()) + 1
    )
    for rows in connection.execute(query.execution_options(yield_per=_ROWS_IN_HAND)).partitions():
        times, tags = zip(*rows, strict=True)
        codes = pc.index_in(pa.array(tags), part.tags.dictionary).fill_null(2**_TAG_BITS - 1).to_numpy()
        held = keys_of(np.array(times), codes)
        places = np.minimum(np.searchsorted(distinct, held), len(distinct) - 1)
        counts += np.bincount(places[distinct[places] == held], minlength=len(counts))
        others += len(rows)
    return ranks(keys) < counts[which] if others else np.zeros(len(keys), bool), others


def _insert(change: Change, log: ParsedLog, part: Part, ids: pa.Array, utc: np.ndarray, believed: np.ndarray) -> None:
    """It goes round SQLAlchemy's rows, for speed. The driver binds None and True far more slowly than numbers."""
    connection, order = change.connection, np.argsort(utc, kind="stable")
    tags = np.array(part.tags.dictionary.to_pylist(), object)[part.tags.indices.to_numpy()]
    readers = np.array(list(log.spool.texts["reader"]), object)[part.rows["reader"]]
    stations = np.full(len(utc), part.station, object)
    seconds = np.nan_to_num(part.rows["seconds"], nan=-1)
    columns = ids.to_numpy(zero_copy_only=False), stations, utc, utc, tags, believed.astype(np.int8), readers, seconds
    values = f"?, ?, ?, ?, ?, ? > 0, nullif(?, ''), nullif(?, -1.0), '{schema.FROM_A_LOG}', {change.number:d}"
    row = f"({values if connection.dialect.name == 'sqlite' else values.replace('?', '%s')})"

    def write(places: np.ndarray, together: int) -> None:
        if len(places):
            cells = np.stack([column[places] for column in columns], 1, dtype=object)
            connection.exec_driver_sql(
                "INSERT INTO reads (id, station, utc, monotonic, tag, synchronised, reader, seconds, boot, change) "
                f"VALUES {', '.join([row] * together)}",
                list(map(tuple, cells.reshape(-1, together * len(columns)).tolist())),
            )

    whole = len(order) // _ROWS_IN_A_STATEMENT * _ROWS_IN_A_STATEMENT
    for start in range(0, whole, _ROWS_IN_HAND):
        write(order[start : min(start + _ROWS_IN_HAND, whole)], _ROWS_IN_A_STATEMENT)
    write(order[whole:], 1)


def _on_each_day(utc: np.ndarray) -> list[float]:
    """A few of these times, with at least one on each local day: the first and last of each twelve hours."""
    ordered = np.sort(utc)
    breaks = np.flatnonzero(np.diff(ordered // (12 * 3600)))
    return ordered[np.concatenate([[0, -1], breaks, breaks + 1])].tolist()


def _store_part(run: ImportRun, log: ParsedLog, part: Part, any_held: bool, counts: ReadCounts) -> None:
    times, ids = log.clock.times(part.rows), read_ids(part.station, part.marks(log.clock.midnights))
    utc, believed = times.utc, part.rows["trusted"] & ~times.held_apart
    held = _held_by_id(run.connection, ids, any_held)
    same_time, others = _held_by_time(run.connection, part, utc) if any_held else (held.found, 0)
    if held.found.sum() >= same_time.sum():  # It is the same log again, perhaps with its clock put right.
        shift = np.abs(held.utc - utc)
        differs = held.found & ((shift > 0.001) | (held.believed != believed))
        by_a_zone = (shift <= _WIDEST_ZONES) & (np.round(shift) % 900 == 0)
        moved = differs & (by_a_zone | times.corrected)
        # A read that is about to be moved no longer stands for another one at its old time.
        new = ~held.found & ~(same_time & ~np.isin(utc, held.utc[moved]))
        counts.left_corrected += int((differs & ~moved).sum())
    else:  # It has the study's own times, as an export has, and an id may be that of another line.
        moved, new = np.zeros(len(utc), bool), ~same_time
        ids = pc.if_else(held.found, pc.binary_join_element_wise(ids, f"{time.time():.0f}", "-"), ids)
    if (written := np.flatnonzero(new | moved)).size:
        with run.step(bulk=True) as change:
            replace_reads(change.connection, change.number, run.study.zone, ids.filter(moved).to_pylist())
            _insert(change, log, part.only(written), ids.take(written), utc[written], believed[written])
            touch_reads(change.connection, run.study.zone, part.station, _on_each_day(utc[written]))
    if (shared := utc[~(new | moved)]).size:
        run.shared_reads.append((part.station, float(shared.min()), float(shared.max())))
    counts.added += int(new.sum())
    counts.already += int((~new).sum())
    counts.moved += int(moved.sum())
    counts.without_zone += int(np.isnan(part.rows["offset"]).sum())
    counts.held_apart += int((times.held_apart & (new | moved | ~held.believed)).sum())
    counts.corrected += int(times.corrected.sum())
    counts.twice += int(times.twice.sum())
    counts.unshared += others if new.all() else 0


def store_log(run: ImportRun, log: ParsedLog, counts: ReadCounts) -> None:
    """It adds to `counts`."""
    station = schema.reads.c.station
    any_held = {
        name: bool(run.connection.scalar(select(exists().where(station == name)))) for name in set(log.stations)
    }
    for part in log.parts():
        _store_part(run, log, part, any_held[part.station], counts)
