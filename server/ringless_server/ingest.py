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
from ringless_shared.messages import Batch, Heartbeat, Held, Receipt
from ringless_shared.picture_names import picture_name
from ringless_shared.records import RECORD, Identification, Picture, Read, Record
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
        stored.append(record.id)
    with study.store.begin() as connection:
        for table, values in rows.items():
            add_new(connection, table, values)
    return Receipt(stored=stored, refused=refused)


def store_chunk(study: Study, station: str, chunk: Chunk) -> Held:
    if not _ID.fullmatch(chunk.key):
        raise RinglessError("a chunk does not name a picture")
    pictures = schema.pictures
    this = (pictures.c.id == chunk.key) & (pictures.c.station == station)
    with study.store.begin() as connection:
        picture = connection.execute(select(pictures).where(this)).first()
        if picture is None:
            return Held(key=chunk.key, size=0, lost=True)
        partial = study.media / ".incoming" / picture.id
        held = receive(chunk, partial, study.media / picture.path, picture.size, picture.sha256)
        if held == picture.size and picture.arrived is None:
            connection.execute(pictures.update().where(this).values(arrived=time.time()))
    return Held(key=chunk.key, size=held)


def store_heartbeat(study: Study, station: str, heartbeat: Heartbeat) -> None:
    this = schema.stations.update().where(schema.stations.c.name == station)
    with study.store.begin() as connection:
        connection.execute(this.values(last_seen=time.time(), heartbeat=heartbeat.model_dump(mode="json")))
