"""`ringless reidentify`: one bundle's answers for a whole season, and how often they are wrong."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser, Sighting
from ringless_models.vision.tracking import Tracker
from ringless_server.db import schema
from ringless_server.db.store import put
from ringless_server.evidence.day import Day, DayPicture, each_date
from ringless_server.parallel import in_order
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.records import Bird

_series = schema.series


def _files(day: Day) -> str:
    """It changes when a file arrives, or a clock is put right."""
    tables: Any = (schema.pictures, []), (schema.sounds, [schema.standing_call])
    queries = (
        select(func.count(), func.min(table.c.utc), func.max(table.c.utc)).where(
            day.holds(table), table.c.arrived.is_not(None), *more
        )
        for table, more in tables
    )
    found = [tuple(day.connection.execute(query).one()) for query in queries]
    return repr(found) if any(count for count, _, _ in found) else ""


def outdated_days(study: Study, bundle: str, first: Any = None, last: Any = None) -> Iterator[tuple[Day, str]]:
    with study.store.connect() as connection:
        done = {
            (row.station, row.day): row.files
            for row in connection.execute(
                select(*_series.c["station", "day", "files"]).where(_series.c.bundle == bundle)
            )
        }
    for days in each_date(study, None, first, last):
        yield from ((day, files) for day in days if (files := _files(day)) != done.get((day.station, day.day), ""))


def _by_sight(day: Day, recogniser: Recogniser, skipped: list[str]) -> dict[str, Any]:
    def look(shot: DayPicture) -> list[Sighting] | None:
        try:
            return recogniser.identify(open_picture(day.study.media / shot.row.path), shot.row.cropped)
        except RinglessError as error:
            skipped.append(str(error))
            return None

    pictures, visits, gap = dict[str, Any](), [], day.study.settings.visit_gap
    shots = [
        one for one in day.shots if one.row.arrived and recogniser.gallery and (one.row.cropped or recogniser.finder)
    ]
    shots.sort(key=lambda one: (one.row.boot or "", one.moment))
    for _, of_a_boot in groupby(zip(shots, in_order(look, shots), strict=True), lambda pair: pair[0].row.boot):
        assert recogniser.gallery
        tracker, stays = Tracker(recogniser.gallery, gap), []
        for shot, sightings in of_a_boot:
            if sightings is not None:
                pictures[shot.row.id] = [
                    Bird(box=one.box, found=one.found, verdict=one.verdict).model_dump(mode="json") for one in sightings
                ]
            if sightings and shot.row.utc is not None:
                stays += tracker.close(shot.moment)
                tracker.see(shot.moment, sightings, shot.row)
        for stay in stays + tracker.close():
            first, last = stay.steps[0], stay.steps[-1]
            when = {
                "utc": first.origin.utc,
                "boot": first.origin.boot,
                "monotonic": first.time,
                "synchronised": first.origin.synchronised is not False,
            }
            facts = {
                "id": f"{first.origin.id} {first.place}",
                "seconds": last.time - first.time,
                "gap": gap,
                "pictures": len(stay.steps),
            }
            visits.append(when | facts | {"bundle": recogniser.name} | stay.verdict.model_dump())
    return {"pictures": pictures, "visits": visits}


def _by_voice(day: Day, listener: Listener, skipped: list[str]) -> dict[str, Any]:
    def hear(call: dict[str, Any]) -> Any:
        try:
            voiced = listener.identify(
                read_clip(day.study.media / call["path"], call["start"] or 0, call["end"]), call["kind"]
            )
        except RinglessError as error:
            skipped.append(str(error))
            return None
        return voiced and voiced.verdict.model_dump()

    calls = [one for one in day.calls if one["arrived"] and listener.voices]
    return {"calls": {call["id"]: said for call, said in zip(calls, in_order(hear, calls), strict=True) if said}}


def reidentify(study: Study, folder: Path) -> tuple[Counter[str], list[str]]:
    """It does only the days that are new to this bundle, so it may be interrupted. Also returns what it skipped."""
    recogniser, listener, done, skipped = (
        Recogniser(folder, study.keys.public),
        Listener(folder),
        Counter[str](),
        list[str](),
    )
    if not (recogniser.sight or listener.voices):
        raise RinglessError(f"bundle {recogniser.name} has no sight or voice model")
    due = [(day.station, day.day, files) for day, files in outdated_days(study, recogniser.name)]
    for station, date, files in progress(due, "Identifying each station's days", len(due)):
        with study.store.connect() as connection:
            day = Day(study, connection, station, date)
            answers = _by_sight(day, recogniser, skipped) | _by_voice(day, listener, skipped)
        with study.store.begin() as connection:
            put(
                connection,
                _series,
                {"bundle": recogniser.name, "station": station, "day": date, "files": files, "answers": answers},
            )
        done.update({name: len(own) for name, own in answers.items()})
    return done, skipped
