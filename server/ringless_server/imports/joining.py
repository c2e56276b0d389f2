"""Labelling a camera's pictures from a separate logger's reads, by their times."""

from collections import Counter
from itertools import batched

import numpy as np
from sqlalchemy import select

from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.imports.labelling import BY_A_PERSON
from ringless_server.imports.media import day_and_time
from ringless_server.imports.picture_files import AT_ONCE
from ringless_server.imports.run import ImportRun
from ringless_shared.errors import RinglessError

WITHIN_SECONDS = 2
"""Both clocks count whole seconds, and loggers repeat a tag every second or two."""

_FURTHEST_OFFSET = 14 * 3600
_TRIED = 300


def tag_at(moment: float, starts: np.ndarray, ends: np.ndarray, tags: np.ndarray) -> tuple[str | None, str]:
    """The one tag that was read on both sides of a moment, or why there is none."""
    near = (ends >= moment - WITHIN_SECONDS) & (starts <= moment + WITHIN_SECONDS)
    nearby = set(tags[near])
    if len(nearby) != 1:
        return None, "two tags were read" if nearby else "no tag was read"
    if starts[near].min() <= moment <= ends[near].max():
        return str(nearby.pop()), ""
    return None, "the tag was read on one side only"


def likeliest_offset(moments: np.ndarray, reads: np.ndarray) -> tuple[int, float, np.ndarray]:
    """The seconds to add that put most pictures beside a read, the share of them, and the share at each offset."""
    votes, sample = np.zeros(2 * _FURTHEST_OFFSET + 1), moments[:: 1 + len(moments) // _TRIED]
    for moment in sample:
        near = reads[slice(*np.searchsorted(reads, [moment - _FURTHEST_OFFSET + 2, moment + _FURTHEST_OFFSET - 2]))]
        steps = np.rint(near - moment).astype(int) + _FURTHEST_OFFSET
        votes[np.unique([steps - 1, steps, steps + 1])] += 1
    best = np.flatnonzero(votes == votes.max())
    return int(best[len(best) // 2]) - _FURTHEST_OFFSET, votes.max() / len(sample), votes / len(sample)


def _label(change: Change, names: Names, picture: str, tag: str | None, relabel: bool) -> str:
    """Returns why the picture keeps another label, if it does."""
    held = change.get(schema.labels, picture=picture)
    if held and held["source"] != "tag":
        if tag is None or names(str(held["individual"])) == names(tag):
            return ""
        if held["source"] == BY_A_PERSON:
            return "keep the label that a person gave them, although another bird's tag was read"
        if not relabel:
            return "keep the label that they had, although another bird's tag was read; --relabel gives them the tag"
    change.set(schema.labels, {"picture": picture}, {"individual": tag, "source": "tag"} if tag else None)
    return ""


def join_by_time(run: ImportRun, taken: dict[str, float], station: str, offset: float, relabel: bool) -> None:
    """`taken` has each picture's time by its camera. Joining again, with another offset, replaces the tags' labels."""
    study, connection, reads = run.study, run.connection, schema.reads.c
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
    reach, outcomes, names = np.maximum.accumulate(ends), Counter[str](), Names(connection)
    for batch in batched(taken.items(), AT_ONCE, strict=False):
        with run.step() as change:
            for picture, by_camera in batch:
                utc = by_camera + offset
                if (change.get(schema.pictures, id=picture) or {}).get("trigger") == "import":
                    change.set(schema.pictures, {"id": picture}, {**day_and_time(study.zone, study.local(utc), True)})
                near = slice(
                    np.searchsorted(reach, utc - WITHIN_SECONDS), np.searchsorted(starts, utc + WITHIN_SECONDS, "right")
                )
                tag, why = tag_at(utc, starts[near], ends[near], tags[near])
                kept = _label(change, names, picture, tag, relabel)
                outcomes[kept if tag else f"have no label, since {why}"] += 1
    notes = run.account.notes
    notes.append(f"Labelled {outcomes['']} by the reads at {station}, with the camera's clock moved by {offset:g} s.")
    notes += [f"{count} {outcome}." for outcome, count in outcomes.items() if outcome]
