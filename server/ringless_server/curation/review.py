"""The review queue, and what an answer to one of its questions changes."""

from collections.abc import Collection
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, exists, func, select

from ringless_models.vision.pictures import picture_size
from ringless_server.curation.birds import bird_named, label
from ringless_server.curation.changes import Change
from ringless_server.curation.questions import Kind
from ringless_server.db import schema
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io.media_lists import kind_name
from ringless_shared.records import Box, Name

_doubts = schema.doubts
_OPEN = ~exists().where(schema.reviewed.c.id == _doubts.c.id)


class Answer(Frozen):
    """Who it is; or which kind of sound, `noise` for none; or the birds' boxes, in pixels.

    None of them means "cannot tell". `without` leaves some of a stranger's visits out, numbered from 1.
    """

    individual: Name | None = None
    without: list[int] = []
    kind: Name | None = None
    boxes: list[Box] | None = Field(None, max_length=100)


def queue(connection: Connection, kind: Kind | None, skip: int, most: int) -> list[Any]:
    query = select(_doubts).where(_OPEN, *[_doubts.c.kind == kind] * bool(kind))
    return list(connection.execute(query.order_by(_doubts.c.priority.desc()).offset(skip).limit(most)))


def queue_sizes(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(_doubts.c.kind, func.count()).where(_OPEN).group_by(_doubts.c.kind)).all())


def _outline(study: Study, change: Change, picture: str, boxes: list[Box]) -> None:
    path = change.connection.scalar(select(schema.pictures.c.path).where(schema.pictures.c.id == picture))
    size = picture_size(study.media / str(path)) * 2
    within = [[min(max(0.0, value), float(side)) for value, side in zip(box, size, strict=True)] for box in boxes]
    if any(min(right - left, bottom - top) < 2 for left, top, right, bottom in within):
        raise RinglessError("a box is outside the picture, or under 2 pixels")
    birds = [{"box": box, "polygons": [], "sure": True} for box in within]
    change.set(schema.outlines, {"picture": picture, "source": "person"}, {"birds": birds})


def answer(study: Study, change: Change, key: str, given: Answer, known: Collection[str]) -> None:
    doubt = change.connection.execute(select(_doubts).where(_doubts.c.id == key, _OPEN)).first()
    if doubt is None:
        raise RinglessError("that question has been answered already")
    facts = doubt.facts
    what = "a sound" if "sound" in facts else "a picture" if doubt.kind == "box" else "a visit"
    place = f" at {doubt.station}" * bool(doubt.station) + (
        f" on {study.local(facts['utc']):%F %R}" if facts.get("utc") else ""
    )
    if sum(one is not None for one in (given.individual, given.kind, given.boxes)) > 1:
        raise RinglessError("give one of individual, kind and boxes")
    if given.individual and doubt.kind != "box" and not facts.get("event"):
        bird = bird_named(change, given.individual, known)
        visits = [own for number, own in enumerate(facts.get("visits", [facts]), 1) if number not in given.without]
        label(change, schema.labels, (one["id"] for visit in visits for one in visit.get("pictures", [])), bird)
        label(change, schema.call_labels, [facts["sound"]] if "sound" in facts else [], bird)
        change.text = f"Named {f'{len(visits)} visits' if 'visits' in facts else what}{place} {bird}"
    elif given.kind and "sound" in facts and (kind := kind_name(given.kind, "the kind")):
        change.set(schema.sound_kinds, {"sound": facts["sound"]}, {"kind": kind})
        change.text = f"Heard {what}{place} as {kind}"
    elif given.boxes is not None and doubt.kind == "box":
        _outline(study, change, key, given.boxes)
        change.text = f"Outlined {len(given.boxes)} birds in {what}{place}"
    elif given == Answer(without=given.without):
        change.text = f"Could not tell {what}{place}"
    else:
        raise RinglessError("that does not answer this question")
    change.set(schema.reviewed, {"id": key}, {})
