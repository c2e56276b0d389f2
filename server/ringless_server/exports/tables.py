"""The plain tables: reads, visits, identifications, calls, birds and effort, and feedr's."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.day import Day
from ringless_server.evidence.effort import all_stations, effort_of
from ringless_server.evidence.names import SOURCES, Identity
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.export_table import ExportTable
from ringless_server.exports.r_lines import in_r, r_text, read_csv
from ringless_server.exports.rows import BirdRow, CallRow, EffortRow, FeedrRow, IdentificationRow, ReadRow, VisitRow
from ringless_server.monitoring.digest import digest_days, digest_of
from ringless_server.monitoring.overview import Overview
from ringless_shared.records import NOT_OURS


def _read_rows(wanted: ExportFilter) -> Iterator[ReadRow]:
    """A date at a time, so that the database never has the whole study to sort."""
    reads = schema.reads.c
    for days in wanted.dates():
        by_station, start, end = {day.station: day for day in days}, days[0].start, days[0].end
        corrected = {day.station for day in days if "person" in wanted.sources and day.has_labels}
        # A station that stayed where it was all day needs no look-up for each read.
        parts = {station: list(wanted.sites.during(station, start, end)) for station in by_station}
        settled = {station: own[0][0] for station, own in parts.items() if len(own) == 1}
        query = select(*reads["tag", "utc", "station", "synchronised", "reader", "seconds"])
        query = query.where(reads.station.in_(by_station), reads.utc >= start, reads.utc < end)
        rows = days[0].connection.execute(query.order_by(reads.utc, reads.id).execution_options(yield_per=5000))
        for tag, utc, station, synchronised, reader, seconds in rows:
            day = by_station[station]
            who = day.wearer_of(tag, utc) if station in corrected else day.identify(tag, "tag")
            site = settled[station] if station in settled else wanted.sites.at(station, utc)
            bird = None if who.flag else who.bird
            yield ReadRow(
                tag, utc, station, synchronised, reader, bird, who.source, None, seconds, site and site.name, who.flag
            )


def reads(wanted: ExportFilter) -> ExportTable[ReadRow]:
    return ExportTable(ReadRow, _read_rows(wanted), wanted.study.zone)


def standard_time(zone: ZoneInfo, year: int) -> timezone:
    """The zone without its summer time."""
    return timezone(min(datetime(year, month, 1, tzinfo=zone).utcoffset() or timedelta() for month in (1, 7)))


def feedr(wanted: ExportFilter) -> ExportTable[FeedrRow]:
    """feedr takes times as standard time all year, and has no way to mark a doubtful read, so those are left out."""
    particulars, zone = cache(wanted.names.particulars), standard_time(wanted.study.zone, datetime.now().year)

    def rows() -> Iterator[FeedrRow]:
        for read in _read_rows(wanted):
            if read.clock_synchronised and read.individual and read.individual != NOT_OURS:
                site, own = wanted.sites.at(read.station, read.time), particulars(read.individual)
                latitude, longitude = wanted.position(site) if site else (None, None)
                time = datetime.fromtimestamp(read.time, zone).isoformat(" ", "seconds")
                where = longitude, latitude
                yield FeedrRow(
                    read.individual,
                    time[:19],
                    read.station,
                    own.species,
                    own.sex,
                    *where,
                    read.tag,
                    read.source,
                    read.site,
                    time[19:],
                )

    return ExportTable(FeedrRow, rows(), wanted.study.zone)


def _in_order[Row](
    wanted: ExportFilter, rows_of: Callable[[Day], Iterable[Row]], time: Callable[[Row], float | None]
) -> Iterator[Row]:
    for days in wanted.dates():
        rows: list[Row] = []
        while days:
            rows += rows_of(days.pop(0))
        yield from sorted(rows, key=lambda row: time(row) or 0)


def _individual(who: Identity) -> str | None:
    return None if who.flag == "test tag" else who.bird


def visits(wanted: ExportFilter) -> ExportTable[VisitRow]:
    def rows_of(day: Day) -> Iterator[VisitRow]:
        for visit in day.visits:
            track = visit.answer
            yield VisitRow(
                start=visit.start,
                end=visit.end,
                station=day.station,
                individual=visit.who.bird,
                nearest=day.as_said(track.nearest) if track else None,
                score=track.score if track else None,
                pictures=visit.picture_count,
                gap=day.gap,
                bundle=track.bundle if track else None,
                clock_synchronised=visit.synchronised,
                source=visit.who.source,
                model_said=day.as_said(track.individual) if track else None,
                tag=visit.tags[0] if visit.tags else None,
                reads=visit.reads,
                site=wanted.site_name(day.station, visit.start),
                flag=visit.flag,
            )

    return ExportTable(VisitRow, _in_order(wanted, rows_of, lambda row: row.start), wanted.study.zone)


def identifications(wanted: ExportFilter) -> ExportTable[IdentificationRow]:
    def rows_of(day: Day) -> Iterator[IdentificationRow]:
        for picture in day.pictures:
            for bird in picture.birds or []:
                (left, top, right, bottom), verdict = bird["box"], bird["verdict"]
                who = day.shown_in(picture, verdict["individual"] if verdict else None)
                if who or (verdict is None and "model" in wanted.sources):
                    yield IdentificationRow(
                        file=f"media/{picture.path}",
                        individual=_individual(who) if who else None,
                        nearest=day.as_said(verdict["nearest"]) if verdict else None,
                        score=verdict["score"] if verdict else None,
                        time=picture.utc,
                        station=day.station,
                        tag=picture.tag,
                        x=left,
                        y=top,
                        width=right - left,
                        height=bottom - top,
                        bundle=picture.bundle,
                        clock_synchronised=picture.synchronised,
                        source=who.source if who else "model",
                        model_said=day.as_said(verdict["individual"]) if verdict else None,
                    )

    return ExportTable(IdentificationRow, _in_order(wanted, rows_of, lambda row: row.time), wanted.study.zone)


def calls(wanted: ExportFilter) -> ExportTable[CallRow]:
    def rows_of(day: Day) -> Iterator[CallRow]:
        # An imported call that no model has heard is training data, and no detection.
        for call in (call for call in day.calls if call.bundle or not call.imported):
            if who := day.caller(call):
                yield CallRow(
                    file=f"media/{call.path}",
                    time=call.utc and call.utc + (call.start or 0),
                    individual=None if who.source == "model" and call.individual is None else who.bird,
                    nearest=day.as_said(call.nearest),
                    score=call.score,
                    station=day.station or None,
                    kind=call.kind,
                    snr=call.snr,
                    start=call.start,
                    end=call.end,
                    bundle=call.bundle,
                    clock_synchronised=call.synchronised,
                    source=who.source,
                    model_said=day.as_said(call.individual),
                )

    return ExportTable(CallRow, _in_order(wanted, rows_of, lambda row: row.time), wanted.study.zone)


def birds(wanted: ExportFilter) -> ExportTable[BirdRow]:
    """A listed bird that was not met has a row of zeros."""
    unfiltered = not (wanted.first or wanted.last or wanted.gap) and wanted.sources == SOURCES
    if unfiltered:
        digest_days(wanted.study)
    with wanted.study.store.connect() as connection:
        digests = ((day.station, day.day, dict[str, int](), digest_of(day)) for day in wanted.days())
        totals = Overview(connection, None if unfiltered else digests).birds

    def rows() -> Iterator[BirdRow]:
        for name, met in sorted(totals.items()):
            own, tags = wanted.names.particulars(name), sorted({period.tag for period in wanted.names.tags_of(name)})
            ringed, died = (day.isoformat() if day else None for day in (own.ringed, own.died))
            counts = met.visits, met.pictures, met.calls
            yield BirdRow(
                name,
                own.ring,
                own.sex,
                own.species,
                "|".join(tags),
                *counts,
                met.last or None,
                met.last_at,
                own.notes,
                ringed,
                died,
            )

    return ExportTable(BirdRow, rows(), wanted.study.zone)


def effort(wanted: ExportFilter) -> ExportTable[EffortRow]:
    return ExportTable(EffortRow, (EffortRow(*period) for period in wanted.effort), wanted.study.zone)


TABLES: dict[str, Callable[[ExportFilter], ExportTable[tuple[object, ...]]]] = {
    table.__name__: table for table in (reads, visits, identifications, calls, birds, effort, feedr)
}


def _without_effort(wanted: ExportFilter) -> list[str]:
    with wanted.study.store.connect() as connection:
        return sorted(set(all_stations(connection)) - {period.station for period in effort_of(wanted.study)})


def export_table(wanted: ExportFilter, what: str, path: Path, as_parquet: bool) -> str:
    table = TABLES[what](wanted)
    count = table.to_parquet(path) if as_parquet else table.to_csv(path)
    things = {"feedr": "reads", "effort": "periods of effort"}.get(what, what)
    lines = [f"Wrote {count} {things} to {path}"]
    if what == "effort" and (unknown := _without_effort(wanted)):
        lines.append(f"The effort at {', '.join(unknown[:20])} is not known. `ringless import effort` takes it.")
    reading = f"arrow::read_parquet({r_text(path)})" if as_parquet else read_csv(path, table.r_classes)
    if what == "feedr":
        lines.append("Times are standard time all year, as feedr expects. Flagged and mistimed reads are left out.")
        what, reading = "reads", f"feedr::load_format({reading}, tz = {r_text(wanted.study.zone.key)})"
    return "\n".join([*lines, in_r(f"{what} <- {reading}")])
