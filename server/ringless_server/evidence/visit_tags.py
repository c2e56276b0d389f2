"""Which tag vouches for a visit that a station's model identified."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select

from ringless_server.db.schema import identifications, pictures, reads, visits
from ringless_server.evidence.label_rule import against_tag
from ringless_server.study.folder import Study
from ringless_shared.records import TAG_PRESENCE_SECONDS

NO_TAG = ""


def tag_of_visit(seen: Sequence[tuple[float, int]], near: Sequence[tuple[float, str]]) -> str:
    """`seen` is each picture's time and number of birds. The tag must vouch for most, with no other tag or bird."""
    tags = {tag for _, tag in near}
    if len(tags) != 1 or any(birds > 1 for _, birds in seen):
        return NO_TAG
    (tag,) = tags
    vouched = [against_tag(tag, moment, near) is None for moment, birds in seen if birds]
    return tag if 2 * sum(vouched) >= max(1, len(vouched)) else NO_TAG


def _during(table: Any) -> Any:
    here = (table.c.station == bindparam("station")) & (table.c.boot == bindparam("boot"))
    return here & table.c.monotonic.between(bindparam("first"), bindparam("last"))


def mark_visits(study: Study, most: int) -> int:
    """Find the tags of visits that have not been looked at. A visit arrives after its reads and pictures' records."""
    seen = select(pictures.c.monotonic, identifications.c.birds).where(_during(pictures))
    seen = seen.join(identifications, identifications.c.picture == pictures.c.id)
    near = select(reads.c.monotonic, reads.c.tag).where(_during(reads), reads.c.in_view)
    marks = []
    with study.store.connect() as connection:
        for visit in connection.execute(select(visits).where(visits.c.tag.is_(None)).limit(most)).all():

            def rows(query: Any, margin: float, visit: Any = visit) -> Any:
                span = {"first": visit.monotonic - margin, "last": visit.monotonic + visit.seconds + margin}
                return connection.execute(query, {"station": visit.station, "boot": visit.boot} | span).all()

            counts = [(moment, len(birds)) for moment, birds in rows(seen, 0.001)]
            tag = tag_of_visit(counts, rows(near, TAG_PRESENCE_SECONDS))
            marks.append({"key": visit.id, "found": tag, "on": study.local(visit.utc).date()})
    if marks:
        with study.store.begin() as connection:
            this = visits.update().where(visits.c.id == bindparam("key"))
            connection.execute(this.values(tag=bindparam("found"), day=bindparam("on")), marks)
    return len(marks)


def mark_all_visits(study: Study) -> None:
    while mark_visits(study, 1000):
        pass
