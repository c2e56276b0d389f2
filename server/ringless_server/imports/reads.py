"""`ringless import reads`."""

import hashlib
from collections import Counter
from datetime import timedelta, tzinfo
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, func, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch
from ringless_server.imports.birds import known_tags, take_particulars
from ringless_server.imports.log_times import Times, clock_seconds, times_of
from ringless_server.imports.logs import LOGS, Log, read_log
from ringless_server.imports.media import Summary
from ringless_server.imports.places import station_name, station_spellings, take_places
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import walk
from ringless_shared.tag_spellings import read_tags

_TEST_TAGS = "999"
"""The country code that Biomark writes as 3E7, and gives its readers' own test tags."""

_AT_ONCE, _A_STATEMENT = 100_000, 100
_REASONS_SHOWN = 10


def _mapped(column: pa.Array, values: dict[str, Any]) -> pa.Array:
    return pa.array(list(values.values()), pa.string()).take(pc.index_in(column, pa.array(list(values), pa.string())))


def _sift(log: Log, known: set[str], repairs: dict[str, str]) -> None:
    if "type" in log.columns:
        log.drop(pc.match_substring_regex(log.columns["type"], "(?i)^.?P$"), "reads are phantoms")
    tags, repaired, refused = read_tags(pc.unique(log.columns["tag"]).to_pylist(), known)
    repairs |= repaired
    tests = [
        text for text, tag in tags.items() if "Biomark" in log.format and len(tag) == 15 and tag.startswith(_TEST_TAGS)
    ]
    log.drop(pc.is_in(log.columns["tag"], pa.array(tests, pa.string())), "reads are of the reader's own test tags")
    for text, why in list(refused.items())[:_REASONS_SHOWN]:
        log.drop(pc.equal(log.columns["tag"], text), f"reads: {why}")
    log.drop(
        pc.is_in(log.columns["tag"], pa.array(list(refused), pa.string())),
        "more reads have no tag that can be made out",
    )
    log.columns["tag"] = _mapped(log.columns["tag"], tags)
    known.update(tags.values())


def _name_stations(path: Path, log: Log, given: str | None, spellings: dict[str, str]) -> None:
    count = len(log.columns["tag"])
    column = log.columns.get("station") if not given else None
    column = pa.repeat("", count) if column is None else column
    names = {text: station_name(text or given or log.station or path.stem) for text in pc.unique(column).to_pylist()}
    log.columns["station"] = _mapped(
        column, {text: spellings.setdefault(name.casefold(), name) for text, name in names.items()}
    )


def _ids(log: Log, times: Times) -> pa.Array:
    """The same for the same line in any download. Repeats within a file are numbered, so each of them is kept."""
    station, tag = log.columns["station"], log.columns["tag"]
    marks = {name: hashlib.sha256(name.casefold().encode()).hexdigest()[:10] for name in pc.unique(station).to_pylist()}
    moments = np.rint(1000 * times.shown).astype(np.int64)
    keys = np.stack([moments, *(one.dictionary_encode().indices.to_numpy() for one in (tag, station))])
    order, place = np.lexsort(keys), np.arange(len(moments))
    begins = np.concatenate([[True], np.diff(keys[:, order]).any(0)])
    repeats = np.empty_like(place)
    repeats[order] = place - np.maximum.accumulate(np.where(begins, place, 0))
    parts = _mapped(station, marks), pa.array(moments).cast(pa.string()), tag, pa.array(repeats).cast(pa.string())
    return pc.binary_join_element_wise(*parts, "-")


def _objects(column: pa.Array) -> np.ndarray:
    """Equal values share one object, which spares making millions."""
    if len(pc.unique(column[:1000])) == 1000:
        return column.to_numpy(zero_copy_only=False)
    coded = column.dictionary_encode()
    return coded.dictionary.to_numpy(zero_copy_only=False).astype(object)[coded.indices.to_numpy()]


def _store(study: Study, connection: Connection, log: Log, times: Times) -> tuple[int, int]:
    """How many are new, and how many were there with another time. It goes round SQLAlchemy's rows, for speed."""
    count, reads = len(times.utc), schema.reads
    seconds = clock_seconds(log.columns["duration"])[0] if "duration" in log.columns else np.full(count, np.nan)
    sure = times.believable & (
        pc.utf8_lower(log.columns["sure"]).to_numpy(zero_copy_only=False) != "false" if "sure" in log.columns else True
    )
    reader = log.columns.get("reader", pa.repeat("", count))
    columns = {"id": _ids(log, times), "station": log.columns["station"], "utc": times.utc, "tag": log.columns["tag"]}
    table = pa.table(
        columns | {"sure": sure.astype(np.int8), "reader": reader, "seconds": np.nan_to_num(seconds, nan=-1)}
    ).sort_by("id")
    table = table.append_column("monotonic", table["utc"])
    # The driver binds None and True far more slowly than text and numbers.
    values = f"?, ?, ?, ?, ? > 0, nullif(?, ''), nullif(?, -1.0), ?, '{schema.FROM_A_LOG}'"
    row = f"({values if connection.dialect.name == 'sqlite' else values.replace('?', '%s')})"

    def write(rows: np.ndarray, together: int) -> int:
        statement = f"""INSERT INTO reads (id, station, utc, tag, synchronised, reader, seconds, monotonic, boot)
        VALUES {", ".join([row] * together)}
        ON CONFLICT (id) DO UPDATE SET utc = excluded.utc, monotonic = excluded.utc WHERE reads.utc != excluded.utc"""
        groups = list(map(tuple, rows.reshape(-1, together * rows.shape[1]).tolist()))
        return connection.exec_driver_sql(statement, groups).rowcount if groups else 0

    new = written = 0
    for batch in table.to_batches(_AT_ONCE):
        cells = np.stack([_objects(batch[name]) for name in table.column_names], 1)
        held = select(func.count()).where(reads.c.id.between(cells[0, 0], cells[-1, 0]))
        before, whole = connection.scalar(held) or 0, len(cells) // _A_STATEMENT * _A_STATEMENT
        written += write(cells[:whole], _A_STATEMENT) + write(cells[whole:], 1)
        new += (connection.scalar(held) or 0) - before
        hours = (
            pa.table({"station": batch["station"], "hour": batch["utc"].to_numpy() // 900})
            .group_by(["station", "hour"])
            .aggregate([])
        )
        places = {(one["station"], study.local(900 * one["hour"]).date()) for one in hours.to_pylist()}
        # A read whose time was put right may have left the day before or after.
        touch(
            connection,
            (
                (station, day + timedelta(step))
                for station, day in places
                for step in ((-1, 0, 1) if written > new else (0,))
            ),
        )
        connection.commit()
    return new, written - new


def import_reads(
    study: Study, paths: list[Path], station: str | None = None, zone: tzinfo | None = None, order: Order | None = None
) -> Summary:
    """`zone` is that of times which state none. By default it is the study's."""
    files = list(walk(paths, LOGS))
    if not files:
        raise RinglessError(f"there are no logs in {', '.join(map(str, paths))}")
    summary, repairs, stations, formats, tally = Summary(), dict[str, str](), set[str](), set[str](), Counter[str]()
    with study.store.connect() as connection:
        known, spellings = known_tags(connection), station_spellings(connection)
        for path in progress(files, "Importing logs", len(files)):
            try:
                log = read_log(path)
                _sift(log, known, repairs)
                times = times_of(path, log, zone or study.zone, study.zone, order)
            except RinglessError as error:
                summary.skipped.append(str(error))
                summary.unfinished += "holds no reads" not in str(error)
                continue
            summary.passed_over += [f"{path}: {count} {why}" for why, count in log.skipped.items() if why and count]
            if not len(times.utc):
                summary.skipped.append(f"{path} holds no reads that can be used")
                continue
            _name_stations(path, log, station, spellings)
            new, moved = _store(study, connection, log, times)
            summary.added, summary.already = summary.added + new, summary.already + len(times.utc) - new
            tally.update(moved=moved, bare=times.without_zone, doubted=int((~times.believable).sum()), files=1)
            summary.notes += times.notes + take_places(connection, log.columns)
            connection.commit()
            summary.notes += take_particulars(study, path, log.columns)
            stations.update(pc.unique(log.columns["station"]).to_pylist())
            formats.add(log.format)
    taken_as = zone or f"{study.zone}, the study's zone"
    remarks = {
        "files": f"They are from {tally['files']} files ({'; '.join(sorted(formats))}), "
        f"at {', '.join(sorted(stations)[:20])}.",
        "bare": f"Times with no zone were taken as {taken_as}. --offset changes that.",
        "moved": f"{tally['moved']} that were there already have been moved to this zone's time.",
        "doubted": f"{tally['doubted']} are from a clock that was unset or in the future, "
        "and have clock_synchronised false.",
    }
    mended = [f"Repaired the tag {text}, which a spreadsheet had made of {tag}." for text, tag in repairs.items()]
    summary.notes[:0] = [text for key, text in remarks.items() if tally[key]] + mended
    return summary
