"""Storing what stations send. Each answer is given only once what it speaks of is on disk."""

import hashlib
import json
import logging
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection, Table, bindparam, func, select
from sqlalchemy.exc import DataError, IntegrityError

from ringless_server.db import schema
from ringless_server.db.changed_days import touch, touch_media
from ringless_server.db.store import add_new
from ringless_server.evidence.effort import note_heartbeat
from ringless_server.fleet.roster import ONLINE_SECONDS
from ringless_server.ingest.clocks import Fixes, stamp_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError, explain
from ringless_shared.io import durable
from ringless_shared.io.media_names import picture_name, sound_name
from ringless_shared.protocol.messages import AnyHeartbeat, Batch, Heartbeat, Held, Receipt
from ringless_shared.protocol.transfer import Chunk, receive
from ringless_shared.records import RECORD, ClockFix, Identification, Picture, Read, Record, Sound

log = logging.getLogger(__name__)

_ID = re.compile(r"[0-9a-f]{32}")
_MOST_SET_ASIDE, _BYTES_SET_ASIDE = 1000, 100_000
_UNSTORABLE = (DataError, IntegrityError, ValueError, OverflowError)
_FILES = {
    table: select(*table.c["id", "station", "path", "size", "sha256", "arrived", "day"]).where(
        table.c.id.in_(bindparam("keys", expanding=True))
    )
    for table in (schema.pictures, schema.sounds)
}


class _File(NamedTuple):
    """What the database knows of a picture's or a sound's file."""

    table: Table
    id: str
    station: str
    path: str
    size: int
    sha256: str
    arrived: float | None
    day: date


def set_aside(study: Study, station: str, content: bytes, reason: str) -> None:
    """The oldest make way, so that one station cannot fill the disk."""
    folder = study.folder / "refused" / station
    path = folder / hashlib.sha256(content).hexdigest()[:16]
    log.warning("Set aside a message from %s as %s: %s", station, path, reason)
    if len(reasons := list(folder.glob("*.reason"))) >= _MOST_SET_ASIDE:
        for old in sorted(reasons, key=lambda file: file.stat().st_mtime)[: _MOST_SET_ASIDE // 10]:
            old.with_suffix("").unlink(missing_ok=True)
            old.unlink()
    durable.write(path, content[:_BYTES_SET_ASIDE])
    durable.write(path.with_suffix(".reason"), reason.encode(errors="replace"))


def _row(study: Study, record: Record, station: str) -> tuple[Table, dict[str, object]]:
    row = record.model_dump(mode="json", exclude={"kind"})
    row["station"] = station
    if isinstance(record, Identification):
        return schema.identifications, row
    if isinstance(record, Picture):
        moment = study.local(record.stamp.utc)
        del row["individual"]
        row |= {"day": moment.date(), "path": f"{station}/{moment:%Y-%m-%d}/{picture_name(record, moment)}"}
        return schema.pictures, row.pop("stamp") | row
    if isinstance(record, Sound):
        moment, call = study.local(record.stamp.utc), row.pop("call") or {}
        row |= {"day": moment.date(), "path": f"{station}/{sound_name(record, moment)}", "imported": False}
        row |= {name: call.get(name) for name in ("kind", "start", "end", "snr", "bundle")}
        row |= {name: (call.get("verdict") or {}).get(name) for name in ("individual", "nearest", "score")}
        return schema.sounds, row.pop("stamp") | row | {"found": call.get("score")}
    if isinstance(record, Read | ClockFix):
        return schema.reads if isinstance(record, Read) else schema.clock_fixes, row.pop("stamp") | row
    return schema.visits, row.pop("start") | row.pop("verdict") | row


def _store(study: Study, connection: Connection, station: str, records: list[Record]) -> None:
    news = [record for record in records if isinstance(record, ClockFix)]
    add_new(connection, schema.clock_fixes, [_row(study, fix, station)[1] for fix in news])
    fixes = Fixes(study, connection, station)
    for boot in {fix.stamp.boot for fix in news}:
        fixes.correct_stored(boot)
    rows: dict[Table, list[dict[str, object]]] = defaultdict(list)
    records = [fixes.corrected(record) for record in records if not isinstance(record, ClockFix)]
    for record in records:
        table, row = _row(study, record, station)
        rows[table].append(row)
        if isinstance(record, Picture) and record.individual:
            rows[schema.labels].append({"picture": record.id, "individual": record.individual, "source": "enclosure"})
        if isinstance(record, Sound) and record.call:
            rows[schema.replaced_calls] += [{"call": call, "station": station} for call in record.call.replaces]
    for table, values in rows.items():
        add_new(connection, table, values)
    # An identification, or a call that replaces another, changes the day of what it speaks of.
    touch_media(
        connection, schema.pictures, [record.picture for record in records if isinstance(record, Identification)]
    )
    calls = [record.call for record in records if isinstance(record, Sound) and record.call]
    touch_media(connection, schema.sounds, [replaced for call in calls for replaced in call.replaces])
    minutes = {stamp.utc // 60 for record in records if (stamp := stamp_of(record))}
    touch(connection, ((station, study.local(60 * minute).date()) for minute in minutes))


def _valid(study: Study, station: str, batch: Batch) -> tuple[list[Record], list[str]]:
    """And the ids of those that were set aside."""
    records, refused = [], []
    for raw in batch.records:
        try:
            records.append(RECORD.validate_python(raw))
        except ValidationError as error:
            set_aside(study, station, json.dumps(raw).encode(), explain(error))
            if _ID.fullmatch(key := str(raw.get("id"))):
                refused.append(key)
    return records, refused


def _already_here(connection: Connection, station: str, records: list[Record]) -> list[str]:
    """Of the records' files. A station that sends everything again is spared these."""
    files = _file_records(connection, {record.id for record in records if isinstance(record, Picture | Sound)})
    return [key for (whose, key), file in files.items() if whose == station and file.arrived]


def store_batches(study: Study, batches: Sequence[tuple[str, Batch]]) -> list[tuple[str, Receipt, list[str]]]:
    """For each, its station, its receipt, and the ids whose files are here already."""
    checked = [(station, *_valid(study, station, batch)) for station, batch in batches]
    if not checked:
        return []
    try:
        with study.store.begin() as connection:
            here = [_already_here(connection, station, records) for station, records, _ in checked]
            for station, records, _ in checked:
                _store(study, connection, station, records)
    except _UNSTORABLE:
        here = [[] for _ in checked]
        for station, records, refused in checked:
            for record in list(records):
                try:
                    with study.store.begin() as connection:
                        _store(study, connection, station, [record])
                except _UNSTORABLE as error:
                    set_aside(study, station, record.model_dump_json().encode(), str(error).splitlines()[0])
                    records.remove(record)
                    refused.append(record.id)
    return [
        (station, Receipt(stored=[record.id for record in records], refused=refused), stored)
        for (station, records, refused), stored in zip(checked, here, strict=True)
    ]


def store_records(study: Study, station: str, batch: Batch) -> Receipt:
    return store_batches(study, [(station, batch)])[0][1]


def _file_records(connection: Connection, keys: set[str]) -> dict[tuple[str, str], _File]:
    """By station and id."""
    found: dict[tuple[str, str], _File] = {}
    for table, query in _FILES.items():
        if lacking := keys - {key for _, key in found}:
            found |= {
                (row.station, row.id): _File(table, *row) for row in connection.execute(query, {"keys": list(lacking)})
            }
    return found


def _note_arrivals(study: Study, files: list[_File]) -> None:
    if new := [file for file in files if file.arrived is None]:
        with study.store.begin() as connection:
            touch(connection, ((file.station, file.day) for file in files))
            for table in {file.table for file in new}:
                these = table.update().where(table.c.id.in_([file.id for file in new if file.table is table]))
                connection.execute(
                    these.values(arrived=time.time(), **{"request": None} if "request" in table.c else {})
                )


def checked_chunk(payload: bytes) -> Chunk:
    chunk = Chunk.unpack(payload)
    if not _ID.fullmatch(chunk.key):
        raise RinglessError("a chunk does not name a record")
    return chunk


def store_chunks(study: Study, chunks: Sequence[tuple[str, Chunk]]) -> list[tuple[str, Held]]:
    """One answer for each file, however many of its chunks came."""
    if not chunks:
        return []
    with study.store.connect() as connection:
        files = _file_records(connection, {chunk.key for _, chunk in chunks})
    held: dict[tuple[str, str], int] = {}
    for station, chunk in chunks:
        held[station, chunk.key] = 0
        if file := files.get((station, chunk.key)):
            partial, target = study.media / ".incoming" / file.id, study.media / file.path
            held[station, chunk.key] = receive(chunk, partial, target, file.size, file.sha256)
    _note_arrivals(study, [file for key, file in files.items() if held.get(key) == file.size])
    return [
        (station, Held(key=key, size=size, lost=(station, key) not in files)) for (station, key), size in held.items()
    ]


def store_file(study: Study, station: str, key: str, source: Path) -> Literal["had", "new", "damaged", "absent"]:
    """A record's file, all at once."""
    with study.store.connect() as connection:
        file = _file_records(connection, {key}).get((station, key))
    if file and file.arrived and (study.media / file.path).exists():
        return "had"
    if file is None or not source.is_file():
        return "absent"
    if source.stat().st_size != file.size or hashlib.sha256(content := source.read_bytes()).hexdigest() != file.sha256:
        return "damaged"
    if not (study.media / file.path).exists():
        durable.write(study.media / file.path, content)
    (study.media / ".incoming" / file.id).unlink(missing_ok=True)
    _note_arrivals(study, [file])
    return "new"


def store_heartbeat(study: Study, station: str, heartbeat: AnyHeartbeat, carried_since: float | None = None) -> None:
    """One that came on a stick does not replace a later one, nor make its station look online."""
    this = schema.stations.update().where(schema.stations.c.name == station)
    heard = time.time()
    if carried_since is not None:
        heard = min(carried_since, heard - ONLINE_SECONDS)
        this = this.where(func.coalesce(schema.stations.c.last_seen, 0) < heard)
    with study.store.begin() as connection:
        connection.execute(this.values(last_seen=heard, heartbeat=heartbeat.model_dump(mode="json")))
        if carried_since is None and isinstance(heartbeat, Heartbeat):
            note_heartbeat(connection, station, heartbeat.parts, heard)
