"""Labelling a camera's pictures from a separate logger's reads, by their times."""

from collections import Counter
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch
from ringless_server.db.store import add_new
from ringless_server.imports.media import day_and_time
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

WITHIN_SECONDS = 2
"""Both clocks count whole seconds, and loggers repeat a tag every second or two."""

_FURTHEST_OFFSET = 14 * 3600
_TRIED = 300


def tag_at(moment: float, starts: np.ndarray, ends: np.ndarray, tags: np.ndarray) -> tuple[str | None, str]:
    """The one tag that was read on both sides of a moment, or why there is none."""
    near = (ends >= moment - WITHIN_SECONDS) & (starts <= moment + WITHIN_SECONDS)
    seen = set(tags[near])
    if len(seen) != 1:
        return None, "two tags were read" if seen else "no tag was read"
    if starts[near].min() <= moment <= ends[near].max():
        return str(seen.pop()), ""
    return None, "the tag was read on one side only"


def likeliest_offset(moments: np.ndarray, reads: np.ndarray) -> tuple[int, float, np.ndarray]:
    """The seconds to add that put most pictures beside a read, the share of them, and the share at each offset."""
    votes, some = np.zeros(2 * _FURTHEST_OFFSET + 1), moments[:: 1 + len(moments) // _TRIED]
    for moment in some:
        near = reads[slice(*np.searchsorted(reads, [moment - _FURTHEST_OFFSET + 2, moment + _FURTHEST_OFFSET - 2]))]
        steps = np.rint(near - moment).astype(int) + _FURTHEST_OFFSET
        votes[np.unique([steps - 1, steps, steps + 1])] += 1
    best = np.flatnonzero(votes == votes.max())
    return int(best[len(best) // 2]) - _FURTHEST_OFFSET, votes.max() / len(some), votes / len(some)


def join_by_time(
    study: Study, connection: Connection, taken: dict[str, float], station: str, offset: float
) -> list[str]:
    """`taken` has each picture's time by its camera. Joining again, with another offset, replaces the labels."""
    reads, pictures, labels = schema.reads.c, schema.pictures, schema.labels
    if not taken:
        raise RinglessError("no picture has a time in its name or its EXIF, so none can be joined with reads")
    moments = np.array(sorted(taken.values())) + offset
    query = select(reads.utc, reads.seconds, reads.tag).where(
        reads.station == station, reads.synchronised, reads.in_view
    )
    rows = connection.execute(
        query.where(reads.utc.between(moments[0] - _FURTHEST_OFFSET, moments[-1] + _FURTHEST_OFFSET)).order_by(
            reads.utc
        )
    ).all()
    if not rows:
        raise RinglessError(
            f"the study has no reads at {station} from the time of these pictures. Import its logs first."
        )
    starts, tags = np.array([row.utc for row in rows]), np.array([row.tag for row in rows])
    ends = starts + [row.seconds or 0 for row in rows]
    better, share, shares = likeliest_offset(moments, starts)
    # At a busy feeder a wrong offset still finds a tag for many pictures, and it is another bird's.
    if len(moments) >= 10 and share > shares[_FURTHEST_OFFSET] + max(0.1, 2 / np.sqrt(min(len(moments), _TRIED))):
        raise RinglessError(
            f"{shares[_FURTHEST_OFFSET]:.0%} of the pictures lie beside a read, and with "
            f"--clock-offset {offset + better:g} {share:.0%} would. They are imported, and none has been labelled. "
            "Check the clocks and run this again."
        )
    reach, outcomes = np.maximum.accumulate(ends), Counter[str]()
    for key, moment in taken.items():
        this, when = pictures.c.id == key, day_and_time(study.zone, study.local(moment + offset), True)
        before: Any = connection.execute(select(*pictures.c["station", "day"]).where(this)).one()
        touch(connection, [before, (station, when["day"])])
        connection.execute(
            pictures.update().where(this, pictures.c.trigger == "import").values(station=station, **when)
        )
        connection.execute(labels.delete().where(labels.c.picture == key, labels.c.source == "tag"))
        near = slice(
            np.searchsorted(reach, when["utc"] - WITHIN_SECONDS),
            np.searchsorted(starts, when["utc"] + WITHIN_SECONDS, "right"),
        )
        tag, why = tag_at(when["utc"], starts[near], ends[near], tags[near])
        add_new(connection, labels, [{"picture": key, "individual": tag, "source": "tag"}] * bool(tag))
        outcomes[why] += 1
    notes = [f"{count} have no label, since {why}." for why, count in outcomes.items() if why]
    return [
        f"Labelled {outcomes['']} by the reads at {station}, with the camera's clock moved by {offset:g} s.",
        *notes,
    ]
