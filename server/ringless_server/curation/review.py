"""The review queue, and what an answer to one of its questions changes."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from pydantic import ConfigDict, Field
from sqlalchemy import Connection, exists, func, select, true

from ringless_models.vision.pictures import picture_size
from ringless_server.curation.birds import bird_named, label
from ringless_server.curation.changes import Change
from ringless_server.curation.questions import Kind
from ringless_server.db import schema
from ringless_server.db.store import Values
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io.media_lists import kind_name
from ringless_shared.records import Box, Name

_queue = schema.doubts
_OPEN = ~exists().where(schema.reviewed.c.id == _queue.c.id)


class Answer(Frozen):
    """Who it is; or which kind of sound, `noise` for none; or the birds' boxes, in pixels.

    None of them means "cannot tell". `without` leaves some of a stranger's visits out, numbered from 1.
    """

    model_config = ConfigDict(defer_build=False)

    individual: Name | None = None
    without: list[int] = []
    kind: Name | None = None
    boxes: list[Box] | None = Field(None, max_length=100)


class QueuedQuestion(NamedTuple):
    """`facts` are `questions.Facts`, or a stranger's `visits` and `candidates`."""

    id: str
    station: str
    day: date
    kind: Kind
    facts: Values


def queue(connection: Connection, kind: Kind | None, skip: int, most: int) -> list[QueuedQuestion]:
    query = select(*_queue.c[QueuedQuestion._fields]).where(_OPEN, _queue.c.kind == kind if kind else true())
    rows = connection.execute(query.order_by(_queue.c.priority.desc()).offset(skip).limit(most))
    return list(map(QueuedQuestion._make, rows))


def queue_sizes(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(_queue.c.kind, func.count()).where(_OPEN).group_by(_queue.c.kind)).all())


def outline(study: Study, change: Change, picture: str, boxes: list[Box]) -> None:
    path = change.connection.scalar(select(schema.pictures.c.path).where(schema.pictures.c.id == picture))
    size = picture_size(study.media / str(path)) * 2
    within = [[min(max(0.0, value), float(side)) for value, side in zip(box, size, strict=True)] for box in boxes]
    if any(min(right - left, bottom - top) < 2 for left, top, right, bottom in within):
        raise RinglessError("a box is outside the picture, or under 2 pixels")
    # An imported outline keeps its polygons while its box is left alone, and so does a region marked as unsure.
    saved = (change.get(schema.outlines, picture=picture, source="person") or {}).get("birds", [])
    kept = {tuple(bird["box"]): bird for bird in saved}
    birds = [
        kept.get(tuple(box)) or {"box": inner, "polygons": [], "sure": True}
        for box, inner in zip(boxes, within, strict=True)
    ]
    birds += [bird for bird in saved if not bird.get("sure", True) and bird not in birds]
    change.set(schema.outlines, {"picture": picture, "source": "person"}, {"birds": birds})


def answer(study: Study, change: Change, key: str, given: Answer, known: Collection[str]) -> None:
    question = change.connection.execute(select(_queue).where(_queue.c.id == key, _OPEN)).first()
    if question is None:
        raise RinglessError("that question has been answered already")
    facts = question.facts
    what = "a sound" if "sound" in facts else "a picture" if question.kind == "box" else "a visit"
    place = f" at {question.station}" if question.station else ""
    place += f" on {study.local(facts['utc']):%F %R}" if facts.get("utc") else ""
    if sum(part is not None for part in (given.individual, given.kind, given.boxes)) > 1:
        raise RinglessError("give one of individual, kind and boxes")
    if given.individual and question.kind != "box" and not facts.get("event"):
        bird = bird_named(change, given.individual, known)
        visits = [own for number, own in enumerate(facts.get("visits", [facts]), 1) if number not in given.without]
        if not visits:
            raise RinglessError("that leaves out every visit. Keep at least one, or answer that you cannot tell.")
        label(change, schema.labels, (picture["id"] for visit in visits for picture in visit.get("pictures", [])), bird)
        label(change, schema.call_labels, [facts["sound"]] if "sound" in facts else [], bird)
        change.text = f"Named {f'{len(visits)} visits' if 'visits' in facts else what}{place} {bird}"
    elif given.kind and "sound" in facts and (kind := kind_name(given.kind, "the kind")):
        change.set(schema.sound_kinds, {"sound": facts["sound"]}, {"kind": kind})
        change.text = f"Heard {what}{place} as {kind}"
    elif given.boxes is not None and question.kind == "box":
        outline(study, change, key, given.boxes)
        change.text = f"Outlined {len(given.boxes)} birds in {what}{place}"
    elif given == Answer(without=given.without):
        change.text = f"Could not tell {what}{place}"
    else:
        raise RinglessError("that does not answer this question")
    change.set(schema.reviewed, {"id": key}, {})
