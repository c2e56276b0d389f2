"""The plain tables: reads, visits, identifications, calls and birds, and feedr's."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.day import Day, Identity, first_of
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.export_table import ExportTable
from ringless_server.monitoring.digest import digest_days
from ringless_server.monitoring.overview import Overview
from ringless_shared.tag_spellings import whole_tag

Rows = Iterator[tuple[Any, ...]]

_TYPES: dict[str, type] = {"clock_synchronised": bool}
_TYPES |= dict.fromkeys(("time", "last_seen"), datetime)
_TYPES |= dict.fromkeys(("pictures", "reads", "visits", "calls"), int)
_TYPES |= dict.fromkeys(
    ("score", "gap", "x", "y", "width", "height", "snr", "start", "end", "seconds", "lon", "lat"), float
)


def _sheet(choice: ExportFilter, columns: str, rows: Rows, **types: type) -> ExportTable:
    return ExportTable({name: (_TYPES | types).get(name, str) for name in columns.split()}, rows, choice.study.zone)


def _reads(choice: ExportFilter) -> Iterator[Any]:
    """A date at a time, so that the database never has the whole study to sort."""
    reads = schema.reads.c
    for days in choice.dates():
        query = select(*reads["tag", "utc", "station", "synchronised", "reader", "seconds"])
        query = query.where(
            reads.station.in_([one.station for one in days]), reads.utc >= days[0].start, reads.utc < days[0].end
        )
        yield from days[0].connection.execute(query.order_by(reads.utc, reads.id).execution_options(yield_per=5000))


def reads(choice: ExportFilter) -> ExportTable:
    rows = ((*row[:5], choice.names(row[0]), "tag", None, row[5]) for row in _reads(choice))
    return _sheet(choice, "tag time station clock_synchronised reader individual source bundle seconds", rows)


def feedr(choice: ExportFilter) -> ExportTable:
    """feedr takes times with no zone, and has no way to mark a wrong clock, so those reads are left out."""

    def rows() -> Rows:
        for tag, utc, station, synchronised, _, _ in _reads(choice):
            bird, (latitude, longitude) = choice.names(tag), choice.places.get(station, (None, None))
            if synchronised:
                time = choice.study.local(utc).isoformat(" ", "seconds")[:19]
                yield (
                    bird,
                    time,
                    station,
                    choice.about(bird, "species"),
                    choice.about(bird, "sex"),
                    longitude,
                    latitude,
                    tag,
                    "tag",
                )

    return _sheet(choice, "animal_id time logger_id species sex lon lat tag source", rows(), time=str)


def _answer(choice: ExportFilter, said: dict[str, Any] | None) -> tuple[Any, Any, Any]:
    """The model's own: who, the nearest, and the score."""
    if not said or said["individual"] is None:
        return None, None, None
    return choice.names(said["individual"]), choice.names(said["nearest"]), said["score"]


def _in_order(choice: ExportFilter, rows_of: Any, time: int) -> Rows:
    for days in choice.dates():
        rows = []
        while days:
            rows += rows_of(days.pop())
        yield from sorted(rows, key=lambda row: (row[time] or 0, str(row)))


def visits(choice: ExportFilter) -> ExportTable:
    def rows_of(day: Day) -> Rows:
        for one in choice.visits_in(day):
            said, (guess, nearest, score) = one.said or {}, _answer(choice, one.said)
            tag = said.get("tag") or (one.who.name if one.who.source == "tag" else None)
            seen = said.get("pictures", len(one.shots)), one.gap, said.get("bundle"), one.synchronised
            yield (
                one.start,
                one.end,
                one.station,
                choice.names(one.who.name),
                nearest,
                score,
                *seen,
                one.who.source,
                guess,
                tag,
                one.reads,
            )

    columns = (
        "start end station individual nearest score pictures gap bundle clock_synchronised source model_said tag reads"
    )
    return _sheet(choice, columns, _in_order(choice, rows_of, 0), start=datetime, end=datetime)


def identifications(choice: ExportFilter) -> ExportTable:
    def rows_of(day: Day) -> Rows:
        for shot in day.shots:
            row, known = shot.row, day.known_in(shot, choice.sources)
            for bird in shot.birds or []:
                (left, top, right, bottom), (guess, nearest, score) = bird["box"], _answer(choice, bird["verdict"])
                if who := first_of(choice.sources, known, Identity(guess, "model")):
                    where = row.utc, day.station, row.tag, left, top, right - left, bottom - top
                    yield (
                        f"media/{row.path}",
                        choice.names(who.name),
                        nearest,
                        score,
                        *where,
                        shot.bundle,
                        row.synchronised,
                        who.source,
                        guess,
                    )

    columns = (
        "file individual nearest score time station tag x y width height bundle clock_synchronised source model_said"
    )
    return _sheet(choice, columns, _in_order(choice, rows_of, 4))


def calls(choice: ExportFilter) -> ExportTable:
    def rows_of(day: Day) -> Rows:
        for one in (call for call in day.calls if choice.bundle or not call["imported"]):
            if who := choice.caller(one):
                guess, nearest, score = _answer(choice, one)
                name = guess if who.source == "model" else choice.names(who.name)
                facts = (one[name] for name in ("station", "kind", "snr", "start", "end", "bundle", "synchronised"))
                yield (
                    f"media/{one['path']}",
                    one["utc"] and one["utc"] + (one["start"] or 0),
                    name,
                    nearest,
                    score,
                    *facts,
                    who.source,
                    guess,
                )

    columns = (
        "file time individual nearest score station kind snr start end bundle clock_synchronised source model_said"
    )
    return _sheet(choice, columns, _in_order(choice, rows_of, 1))


def birds(choice: ExportFilter) -> ExportTable:
    """Over the whole study, by all the evidence."""
    digest_days(choice.study)
    with choice.study.store.connect() as connection:
        totals = Overview(connection).birds
    rows = (
        (
            name,
            *(choice.about(name, what) for what in ("ring", "sex", "species")),
            "|".join(sorted(filter(whole_tag, choice.names.spellings(name)))),
            *(own.visits, own.pictures, own.calls, own.last or None, own.last_at),
        )
        for name, own in sorted(totals.items())
    )
    return _sheet(choice, "individual ring sex species tags visits pictures calls last_seen last_station", rows)


TABLES = {one.__name__: one for one in (reads, visits, identifications, calls, birds, feedr)}
