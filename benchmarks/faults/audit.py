"""Whether every record that the stations committed is on the server exactly once, unchanged and at its true time."""

import hashlib
from collections.abc import Iterator

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.study.folder import Study
from ringless_shared.records import RECORD, ClockFix, Identification, Picture, Record, Sound, Stamp, Verdict, Visit

_TABLES = {
    "read": schema.reads,
    "picture": schema.pictures,
    "sound": schema.sounds,
    "identification": schema.identifications,
    "visit": schema.visits,
    "clock": schema.clock_fixes,
}


def _expected(study: Study, record: Record, fixes: dict[str, Stamp]) -> dict[str, object]:
    """The columns that the server should hold. They are worked out here, with none of the server's code."""
    columns = record.model_dump(mode="json", exclude={"kind", "stamp", "start", "verdict", "call"})
    if isinstance(record, Visit):
        columns |= record.verdict.model_dump()
    if isinstance(record, Sound):
        call = record.call.model_dump() if record.call else {}
        columns |= {name: call.get(name) for name in ("kind", "start", "end", "snr", "bundle")}
        columns |= {"found": call.get("score")} | (call.get("verdict") or dict.fromkeys(Verdict.model_fields))
    if isinstance(record, Identification):
        return columns
    stamp = record.start if isinstance(record, Visit) else record.stamp
    columns |= stamp.model_dump()
    fix = None if isinstance(record, ClockFix) else fixes.get(stamp.boot)
    if fix and (stamp.monotonic < fix.monotonic or not stamp.synchronised):
        columns |= {"utc": fix.utc - (fix.monotonic - stamp.monotonic), "synchronised": True}
    if isinstance(record, Picture | Sound):
        columns["day"] = study.local(columns["utc"]).date()
    return columns


def _agree(column: str, stored: object, expected: object) -> bool:
    return abs(stored - expected) < 1e-3 if column == "utc" else stored == expected


def audit(study: Study, station: str, committed: list[str]) -> Iterator[str]:
    """Yields each discrepancy."""
    records, files = {record.id: record for record in map(RECORD.validate_json, committed)}, set()
    stamps = (record.stamp for record in records.values() if isinstance(record, ClockFix))
    latest_fixes = {stamp.boot: stamp for stamp in sorted(stamps, key=lambda stamp: stamp.monotonic)}
    with study.store.connect() as connection:
        stored = [
            (kind, row._asdict())
            for kind, table in _TABLES.items()
            for row in connection.execute(select(table).where(table.c.station == station))
        ]
    for kind, row in stored:
        if (record := records.pop(row["id"], None)) is None or record.kind != kind:
            yield f"{kind} {row['id']} is on the server twice, or was never committed"
            continue
        expected = _expected(study, record, latest_fixes)
        if changed := [name for name, value in expected.items() if not _agree(name, row.get(name), value)]:
            yield f"{kind} {row['id']} differs in {changed}"
        if isinstance(record, Picture | Sound):
            files.add(path := study.media / row["path"])
            if not (row["arrived"] and path.exists()):
                yield f"the file of {kind} {row['id']} is missing"
            elif hashlib.sha256(path.read_bytes()).hexdigest() != record.sha256:
                yield f"the file of {kind} {row['id']} is damaged"
    yield from (f"{record.kind} {key} is missing" for key, record in records.items())
    strays = (path for path in (study.media / station).rglob("[!.]*") if path.is_file() and path not in files)
    yield from (f"{path.name} belongs to no record" for path in strays)
