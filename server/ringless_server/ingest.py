"""Storing what stations send. Each answer is given only once what it speaks of is on disk."""

import hashlib
import json
import logging
import re
import time
from collections import defaultdict
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Table, select

from ringless_server import schema
from ringless_server.store import add_new
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError, explain
from ringless_shared.media_names import picture_name, sound_name
from ringless_shared.messages import Batch, Heartbeat, Held, Receipt
from ringless_shared.records import RECORD, Identification, Picture, Read, Record, Sound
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
        row |= {"day": moment.date(), "path": f"{station}/{moment:%Y-%m-%d}/{picture_name(record, moment)}"}
        return schema.pictures, row.pop("stamp") | row
    if isinstance(record, Sound):
        moment, call = study.local(record.stamp.utc), row.pop("call") or {}
        row |= {"day": moment.date(), "path": f"{station}/{sound_name(record, moment)}", "imported": False}
        row |= {name: call.get(name) for name in ("kind", "start", "end", "snr", "bundle")}
        row |= {name: (call.get("verdict") or {}).get(name) for name in ("individual", "nearest", "score")}
        return schema.sounds, row.pop("stamp") | row | {"found": call.get("score")}
    if isinstance(record, Read):
        return schema.reads, row.pop("stamp") | row
    return schema.visits, row.pop("start") | row.pop("verdict") | row


def store_records(study: Study, station: str, batch: Batch) -> Receipt:
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    stored, refused = [], []
    for raw in batch.records:
        try:
            record = RECORD.validate_python(raw)
        except ValidationError as error:
            set_aside(study, station, json.dumps(raw).encode(), explain(error))
            if _ID.fullmatch(key := str(raw.get("id"))):
                refused.append(key)
            continue
        table, row = _row(study, record, station)
        rows[table].append(row)
        if isinstance(record, Sound) and record.call:
            rows[schema.replaced_calls] += [{"call": one, "station": station} for one in record.call.replaces]
        stored.append(record.id)
    with study.store.begin() as connection:
        for table, values in rows.items():
            add_new(connection, table, values)
    return Receipt(stored=stored, refused=refused)


def store_chunk(study: Study, station: str, chunk: Chunk) -> Held:
    if not _ID.fullmatch(chunk.key):
        raise RinglessError("a chunk does not name a record")
    with study.store.begin() as connection:
        for table, done in ((schema.pictures, {}), (schema.sounds, {"request": None})):
            this = (table.c.id == chunk.key) & (table.c.station == station)
            if file := connection.execute(select(table).where(this)).first():
                partial = study.media / ".incoming" / file.id
                held = receive(chunk, partial, study.media / file.path, file.size, file.sha256)
                if held == file.size and file.arrived is None:
                    connection.execute(table.update().where(this).values(arrived=time.time(), **done))
                return Held(key=chunk.key, size=held)
    return Held(key=chunk.key, size=0, lost=True)


def store_heartbeat(study: Study, station: str, heartbeat: Heartbeat) -> None:
    this = schema.stations.update().where(schema.stations.c.name == station)
    with study.store.begin() as connection:
        connection.execute(this.values(last_seen=time.time(), heartbeat=heartbeat.model_dump(mode="json")))
