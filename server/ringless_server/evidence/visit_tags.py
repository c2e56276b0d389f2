"""Marking the visits that test a station's model: those for which one tag vouches."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from sqlalchemy import bindparam, exists, select

from ringless_server.db import schema
from ringless_server.evidence.day import Day
from ringless_server.evidence.label_rule import against_tag
from ringless_server.evidence.names import Names
from ringless_server.evidence.observations import Picture, Track
from ringless_server.study.folder import Study

NO_TAG = ""


def tag_of_visit(counts: Sequence[tuple[float, int]], near: Sequence[tuple[float, str]]) -> str:
    """`counts` has each picture's time and number of birds. The tag must vouch for most, with no other tag or bird."""
    tags = {tag for _, tag in near}
    if len(tags) != 1 or any(birds > 1 for _, birds in counts):
        return NO_TAG
    (tag,) = tags
    vouched = [against_tag(tag, moment, near) is None for moment, birds in counts if birds]
    return tag if 2 * sum(vouched) >= max(1, len(vouched)) else NO_TAG


def _is_vouched_for(day: Day, track: Track) -> bool:
    def time(picture: Picture) -> float:
        return picture.utc or 0

    pictures, first, last = day.observed.pictures, track.monotonic, track.monotonic + track.seconds
    around = pictures[
        bisect_left(pictures, track.utc - 1, key=time) : bisect_right(pictures, track.utc + track.seconds + 1, key=time)
    ]
    counts = [
        (picture.moment, len(picture.birds))
        for picture in around
        if picture.birds is not None and picture.boot == track.boot and first - 0.001 <= picture.moment <= last + 0.001
    ]
    return tag_of_visit(counts, day.tags_near(track.boot, first, last)) != NO_TAG


def true_birds(day: Day) -> dict[str, str]:
    """For each of the day's tracks, the bird that it really was. A visit is one test, so only its answer has one."""
    found = {track.id: NO_TAG for track in day.observed.tracks if day.start <= track.utc < day.end}
    for visit in day.overlapping_visits:
        track = visit.answer
        if track and track.id in found and visit.who.is_named and visit.tags and _is_vouched_for(day, track):
            found[track.id] = visit.who.recorded
    return found


def store_marks(day: Day, birds: dict[str, str]) -> None:
    tracks = schema.visits
    stored = day.connection.execute(select(*tracks.c["id", "tag", "day"]).where(day.holds(tracks))).all()
    if marks := [
        {"key": key, "bird": birds[key]}
        for key, tag, on in stored
        if key in birds and (tag, on) != (birds[key], day.day)
    ]:
        this = tracks.update().where(tracks.c.id == bindparam("key"))
        day.connection.execute(this.values(tag=bindparam("bird"), day=day.day), marks)


def mark_all_visits(study: Study) -> None:
    """For the days that have changed since the server last digested them, which marks them too."""
    days = schema.days.c
    with study.store.connect() as connection:
        changed = connection.execute(select(days.station, days.day).where(days.touched != days.digested)).all()
        names = Names(connection)
        for station, date in changed:
            day = Day(study, connection, names, station, date)
            if connection.scalar(select(exists().where(day.holds(schema.visits)))):
                birds = true_birds(day)
                connection.rollback()
                store_marks(day, birds)
                connection.commit()
