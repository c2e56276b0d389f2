"""How often the finder misses a bird that a tag vouches for."""

from sqlalchemy import Connection, exists, select

from ringless_server.db.schema import identifications, pictures, reads
from ringless_shared.records import TAG_PRESENCE_SECONDS

HIGH_MISS_RATE = 0.2
ASK_FOR_BOXES = "Draw boxes on about 100 pictures, then run `ringless import boxes` and retrain."

# A visit's last picture may be taken just after the bird has left, and is no miss.
TAG_STAYED = exists().where(
    reads.c.station == pictures.c.station,
    reads.c.boot == pictures.c.boot,
    reads.c.in_view,
    reads.c.tag == pictures.c.tag,
    reads.c.monotonic > pictures.c.monotonic,
    reads.c.monotonic <= pictures.c.monotonic + TAG_PRESENCE_SECONDS,
)


def live_miss_rate(connection: Connection, station: str, running: str | None) -> float | None:
    """Over the station's latest 200 tagged pictures with this bundle; None under ten."""
    query = (
        select(identifications.c.birds)
        .join(pictures, pictures.c.id == identifications.c.picture)
        .where(identifications.c.bundle == running, ~pictures.c.cropped, TAG_STAYED)
    )
    latest = select(pictures.c.id).where(pictures.c.station == station).order_by(pictures.c.day.desc()).limit(2000)
    query = query.where(pictures.c.id.in_(latest)).order_by(pictures.c.utc.desc())
    finds = connection.scalars(query.limit(200)).all() if running else []
    return finds.count([]) / len(finds) if len(finds) >= 10 else None
