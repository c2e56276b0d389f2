"""`ringless reidentify`: one bundle's answers for a whole season."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path

from sqlalchemy import func, select, true

from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener
from ringless_models.vision import tracking
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recognises, Sighting
from ringless_server.db import schema
from ringless_server.db.store import put
from ringless_server.evidence.day import Day, each_date
from ringless_server.evidence.names import Names
from ringless_server.evidence.observations import Call, FoundBird, Picture, RunAnswers, Track, Verdict
from ringless_server.parallel import in_order
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared import records
from ringless_shared.errors import RinglessError

_runs = schema.series


def _files(day: Day) -> str:
    """It changes when a file arrives, or a clock is put right."""
    queries = (
        select(func.count(), func.min(table.c.utc), func.max(table.c.utc)).where(
            day.holds(table), table.c.arrived.is_not(None), counts
        )
        for table, counts in ((schema.pictures, true()), (schema.sounds, schema.standing_call))
    )
    found = [tuple(day.connection.execute(query).one()) for query in queries]
    return repr(found) if any(count for count, _, _ in found) else ""


def outdated_days(
    study: Study, bundle: str, first: date | None = None, last: date | None = None
) -> Iterator[tuple[Day, str]]:
    with study.store.connect() as connection:
        rows = connection.execute(select(*_runs.c["station", "day", "files"]).where(_runs.c.bundle == bundle))
        done = {(row.station, row.day): row.files for row in rows}
    for days in each_date(study, first, last):
        yield from ((day, files) for day in days if (files := _files(day)) != done.get((day.station, day.day), ""))


def has_run(study: Study, name: str) -> bool:
    with study.store.connect() as connection:
        return connection.scalar(select(_runs.c.day).where(_runs.c.bundle == name).limit(1)) is not None


def _stored(verdict: records.Verdict) -> Verdict:
    return Verdict(individual=verdict.individual, nearest=verdict.nearest, score=verdict.score)


def _as_track(followed: tracking.Track, bundle: str, gap: float) -> Track:
    first, last = followed.steps[0], followed.steps[-1]
    return Track(
        id=f"{first.origin.id} {first.place}",
        utc=first.origin.utc,
        boot=first.origin.boot,
        monotonic=first.time,
        synchronised=first.origin.synchronised is not False,
        seconds=last.time - first.time,
        gap=gap,
        pictures=len(followed.steps),
        bundle=bundle,
        **_stored(followed.verdict),
    )


def _add_sight(answers: RunAnswers, day: Day, recogniser: Recognises, skipped: list[str]) -> None:
    def identify(picture: Picture) -> list[Sighting] | None:
        try:
            return recogniser.identify(open_picture(day.study.media / picture.path), picture.cropped)
        except RinglessError as error:
            skipped.append(str(error))
            return None

    if not recogniser.gallery:
        return
    pictures = [picture for picture in day.pictures if picture.arrived and (picture.cropped or recogniser.finder)]
    pictures.sort(key=lambda picture: (picture.boot or "", picture.moment))
    for _, of_a_boot in groupby(zip(pictures, in_order(identify, pictures), strict=True), lambda pair: pair[0].boot):
        tracker, tracks = tracking.Tracker(recogniser.gallery, day.gap), []
        for picture, sightings in of_a_boot:
            if sightings is not None:
                answers["pictures"][picture.id] = [
                    FoundBird(box=list(map(float, bird.box)), found=float(bird.found), verdict=_stored(bird.verdict))
                    for bird in sightings
                ]
            if sightings and picture.utc is not None:
                tracks += tracker.close(picture.moment)
                tracker.see(picture.moment, sightings, picture)
        answers["visits"] += [_as_track(own, recogniser.name, day.gap)._asdict() for own in tracks + tracker.close()]


def _add_voice(answers: RunAnswers, day: Day, listener: Listener, skipped: list[str]) -> None:
    def identify(call: Call) -> Verdict | None:
        try:
            voiced = listener.identify(read_clip(day.study.media / call.path, call.start or 0, call.end), call.kind)
        except RinglessError as error:
            skipped.append(str(error))
            return None
        return _stored(voiced.verdict) if voiced else None

    calls = [call for call in day.calls if call.arrived and listener.voices]
    answers["calls"] = {call.id: said for call, said in zip(calls, in_order(identify, calls), strict=True) if said}


def reidentify(study: Study, folder: Path, recogniser: Recognises) -> tuple[Counter[str], list[str]]:
    """It does only the days that are new to this recogniser, so it may be interrupted. Also returns what it skipped."""
    listener = Listener(folder, study.keys.public)
    if not (recogniser.sight or listener.voices):
        raise RinglessError(f"bundle {recogniser.name} has no sight or voice model")
    done, skipped = Counter[str](), list[str]()
    due = [(day.station, day.day, files) for day, files in outdated_days(study, recogniser.name)]
    with study.store.connect() as connection:
        names = Names(connection)
    for station, on, files in progress(due, "Identifying each station's days", len(due)):
        answers = RunAnswers(pictures={}, visits=[], calls={})
        with study.store.connect() as connection:
            _add_sight(answers, day := Day(study, connection, names, station, on), recogniser, skipped)
            _add_voice(answers, day, listener, skipped)
        with study.store.begin() as connection:
            key = {"bundle": recogniser.name, "station": station, "day": on}
            put(connection, _runs, key | {"files": files, "answers": answers})
        done.update(pictures=len(answers["pictures"]), visits=len(answers["visits"]), calls=len(answers["calls"]))
    return done, skipped
