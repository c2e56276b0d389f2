"""Whether every record that the stations committed is on the server exactly once, byte for byte."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.study.folder import Study

_TABLES = {
    "read": schema.reads,
    "picture": schema.pictures,
    "sound": schema.sounds,
    "identification": schema.identifications,
    "visit": schema.visits,
    "clock": schema.clock_fixes,
}


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """Without the wall-clock time, which the server puts right."""
    nested = [record.get(name) or {} for name in ("stamp", "start", "verdict")]
    flat = {name: value for part in (record, *nested) for name, value in part.items()}
    return {
        name: value
        for name, value in flat.items()
        if name not in ("stamp", "start", "verdict", "call", "kind", "utc", "synchronised")
    }


def audit(study: Study, station: str, committed: list[str]) -> Iterator[str]:
    """Yields each discrepancy."""
    records, files = {record["id"]: record for record in map(json.loads, committed)}, set()
    with study.store.connect() as connection:
        stored = [
            (kind, row._asdict())
            for kind, table in _TABLES.items()
            for row in connection.execute(select(table).where(table.c.station == station))
        ]
    for kind, row in stored:
        if (record := records.pop(row["id"], None)) is None or record["kind"] != kind:
            yield f"{kind} {row['id']} is on the server twice, or was never committed"
            continue
        if changed := [name for name, value in _flat(record).items() if row.get(name) != value]:
            yield f"{kind} {row['id']} differs in {changed}"
        if "sha256" in record:
            files.add(path := study.media / row["path"])
            if not (row["arrived"] and path.exists()):
                yield f"the file of {kind} {row['id']} is missing"
            elif hashlib.sha256(path.read_bytes()).hexdigest() != record["sha256"]:
                yield f"the file of {kind} {row['id']} is damaged"
    yield from (f"{record['kind']} {key} is missing" for key, record in records.items())
    strays = (path for path in (study.media / station).rglob("[!.]*") if path.is_file() and path not in files)
    yield from (f"{path.name} belongs to no record" for path in strays)
