"""The study's records as tables. Times are ISO 8601 in the study's zone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Select, select

from ringless_server import schema
from ringless_server.study import Study
from ringless_shared.records import NOT_OURS
from ringless_shared.tables import write_table


def _rows(study: Study, query: Select[Any]) -> Iterator[Any]:
    with study.store.connect() as connection:
        yield from connection.execute(query.execution_options(yield_per=1000))


def _time(study: Study, utc: float) -> str:
    return study.local(utc).isoformat(timespec="milliseconds")


def export_reads(study: Study, path: Path) -> int:
    reads = _rows(study, select(schema.reads).order_by(schema.reads.c.utc))
    rows = ((read.tag, _time(study, read.utc), read.station, read.synchronised, read.reader) for read in reads)
    return write_table(path, ("tag", "time", "station", "clock_synchronised", "reader"), rows)


def export_visits(study: Study, path: Path) -> int:
    visits = _rows(
        study, select(schema.visits).where(schema.visits.c.individual != NOT_OURS).order_by(schema.visits.c.utc)
    )
    plain = ("station", "individual", "nearest", "score", "pictures", "gap", "bundle")
    rows = (
        (
            _time(study, one.utc),
            _time(study, one.utc + one.seconds),
            *(getattr(one, name) for name in plain),
            one.synchronised,
        )
        for one in visits
    )
    return write_table(path, ("start", "end", *plain, "clock_synchronised"), rows)


def export_identifications(study: Study, path: Path) -> int:
    pictures, identifications = schema.pictures, schema.identifications
    query = select(pictures, identifications.c.bundle, identifications.c.birds).join(
        identifications, identifications.c.picture == pictures.c.id
    )

    def rows() -> Iterator[tuple[object, ...]]:
        for one in _rows(study, query.order_by(pictures.c.utc)):
            for bird in one.birds:
                left, top, right, bottom = bird["box"]
                verdict = [(bird["verdict"] or {}).get(name) for name in ("individual", "nearest", "score")]
                where = (_time(study, one.utc), one.station, one.tag, left, top, right - left, bottom - top)
                yield f"media/{one.path}", *verdict, *where, one.bundle, one.synchronised

    header = "file individual nearest score time station tag x y width height bundle clock_synchronised"
    return write_table(path, header.split(), rows())


def export_calls(study: Study, path: Path) -> int:
    sounds = schema.sounds
    calls = _rows(study, select(sounds).where(schema.standing_call, ~sounds.c.imported).order_by(sounds.c.utc))
    plain = ("individual", "nearest", "score", "station", "kind", "snr", "start", "end", "bundle")
    rows = (
        (
            f"media/{one.path}",
            _time(study, one.utc + one.start),
            *(getattr(one, name) for name in plain),
            one.synchronised,
        )
        for one in calls
    )
    return write_table(path, ("file", "time", *plain, "clock_synchronised"), rows)
