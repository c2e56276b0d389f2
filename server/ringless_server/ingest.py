"""Storing what stations send. Each answer is given only once what it speaks of is on disk."""

import hashlib
import json
import logging
import re
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, Table, func, select

from ringless_server import schema
from ringless_server.clocks import Fixes
from ringless_server.rollout import ONLINE_SECONDS
from ringless_server.store import add_new
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError, explain
from ringless_shared.media_names import picture_name, sound_name
from ringless_shared.messages import Batch, Heartbeat, Held, Receipt
from ringless_shared.records import RECORD, ClockFix, Identification, Picture, Read, Record, Sound
from ringless_shared.transfer import Chunk, receive

log = logging.getLogger(__name__)

_ID = re.compile(r"[0-9a-f]{32}")


def set_aside(study: Study, station: str, content: bytes, reason: str) -> None:
    path = study.folder / "refused" / station / hashlib.sha256(content).hexdigest()[:16]
    log.warning("Set aside a message from %s as %s: %s", station, path, reason)
    durable.write(path, content)
    durable.write(path.with_suffix(".reason"), reason.encode())


def _row(study: Study, record: Record, station: str) -> tuple[Table, dict[str, Any]]:
    row: dict[str, Any] = record.model_dump(mode="json", exclude={"kind"}) | {"station": station}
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
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    for record in (record for record in records if not isinstance(record, ClockFix)):
        table, row = _row(study, fixes.corrected(record), station)
        rows[table].append(row)
        if isinstance(record, Picture) and record.individual:
            rows[schema.labels].append({"picture": record.id, "individual": record.individual, "source": "enclosure"})
        if isinstance(record, Sound) and record.call:
            rows[schema.replaced_calls] += [{"call": one, "station": station} for one in record.call.replaces]
    for table, values in rows.items():
        add_new(connection, table, values)


def store_records(study: Study, station: str, batch: Batch) -> Receipt:
    records, refused = [], []
    for raw in batch.records:
        try:
            records.append(RECORD.validate_python(raw))
        except ValidationError as error:
            set_aside(study, station, json.dumps(raw).encode(), explain(error))
            if _ID.fullmatch(key := str(raw.get("id"))):
                refused.append(key)
    with study.store.begin() as connection:
        _store(study, connection, station, records)
    return Receipt(stored=[record.id for record in records], refused=refused)


def _file_record(connection: Connection, station: str, key: str) -> tuple[Table, Any]:
    for table in (schema.pictures, schema.sounds):
        if file := connection.execute(select(table).where(table.c.id == key, table.c.station == station)).first():
            break
    return table, file


def _note_arrival(connection: Connection, table: Table, file: Any) -> None:
    if file.arrived is None:
        done = {"request": None} if table is schema.sounds else {}
        connection.execute(table.update().where(table.c.id == file.id).values(arrived=time.time(), **done))


def store_chunk(study: Study, station: str, chunk: Chunk) -> Held:
    if not _ID.fullmatch(chunk.key):
        raise RinglessError("a chunk does not name a record")
    with study.store.begin() as connection:
        table, file = _file_record(connection, station, chunk.key)
        if file is None:
            return Held(key=chunk.key, size=0, lost=True)
        held = receive(chunk, study.media / ".incoming" / file.id, study.media / file.path, file.size, file.sha256)
        if held == file.size:
            _note_arrival(connection, table, file)
        return Held(key=chunk.key, size=held)


def has_file(study: Study, station: str, key: str) -> bool:
    with study.store.connect() as connection:
        file = _file_record(connection, station, key)[1]
    return bool(file and file.arrived and (study.media / file.path).exists())


def store_file(study: Study, station: str, key: str, source: Path) -> bool:
    """A record's file, all at once. False if `source` is not that file."""
    with study.store.begin() as connection:
        table, file = _file_record(connection, station, key)
        if file is None or source.stat().st_size != file.size:
            return False
        content = source.read_bytes()
        if hashlib.sha256(content).hexdigest() != file.sha256:
            return False
        durable.write(study.media / file.path, content)
        (study.media / ".incoming" / file.id).unlink(missing_ok=True)
        _note_arrival(connection, table, file)
    return True


def store_heartbeat(study: Study, station: str, heartbeat: Heartbeat, carried_since: float | None = None) -> None:
    """One that came on a stick does not replace a later one, nor make its station look online."""
    this = schema.stations.update().where(schema.stations.c.name == station)
    seen = time.time()
    if carried_since is not None:
        seen = min(carried_since, seen - ONLINE_SECONDS)
        this = this.where(func.coalesce(schema.stations.c.last_seen, 0) < seen)
    with study.store.begin() as connection:
        connection.execute(this.values(last_seen=seen, heartbeat=heartbeat.model_dump(mode="json")))
