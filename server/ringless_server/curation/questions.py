"""What in a day is worth a person's attention. The higher the priority, the more the answer should teach."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypedDict

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.evidence.day import Day
from ringless_server.evidence.observations import Picture
from ringless_server.registry.bundles import thresholds_of
from ringless_shared.records import DUET, UNKNOWN

Kind = Literal["disagreement", "threshold", "stranger", "sound", "box"]
PRIORITY: dict[Kind, float] = {"disagreement": 5, "threshold": 4, "stranger": 3, "sound": 2, "box": 1}

_NEAR = 0.05
_SURE_BOX = 0.15
_MOST_A_DAY = 10
"""Of each kind. More come up as these are answered."""

type Threshold = Callable[[str | None, str | None], float | None]
"""For a bundle, and `finder`, `sight` or a kind of call."""


class ShownPicture(TypedDict):
    id: str
    box: list[float] | None


class Facts(TypedDict, total=False):
    """What the review page shows. `said` and `score` are the model's answer."""

    utc: float | None
    pictures: list[ShownPicture]
    boxes: list[list[float]]
    sound: str
    event: bool
    heard_as: str | None
    said: str | None
    score: float | None
    threshold: float
    tag: str | None
    candidates: list[str]


class PendingQuestion(NamedTuple):
    """`merit` orders the questions of one kind, from 0 to 1."""

    kind: Kind
    id: str
    merit: float
    facts: Facts


def _shown(picture: Picture) -> ShownPicture:
    return ShownPicture(id=picture.id, box=picture.birds[0]["box"] if picture.birds else None)


def _of_visits(day: Day, threshold: Threshold) -> Iterator[PendingQuestion]:
    for visit in (visit for visit in day.overlapping_visits if visit.start >= day.start and not visit.flag):
        pictures, track = [picture for picture in visit.pictures if picture.arrived and picture.birds], visit.answer
        if not track or not pictures or visit.who.source == "person":
            continue
        facts = Facts(pictures=list(map(_shown, pictures)), utc=visit.start, said=track.individual, score=track.score)
        if visit.who.source == "tag":
            if day.identify(track.individual, "model").bird not in (UNKNOWN, visit.who.bird):
                facts |= Facts(tag=visit.who.recorded, candidates=[visit.who.recorded, track.individual])
                yield PendingQuestion("disagreement", track.id, track.score, facts)
        elif (line := threshold(track.bundle, "sight")) is not None and (distance := abs(track.score - line)) <= _NEAR:
            verdicts = (bird["verdict"] for picture in pictures for bird in picture.birds or [])
            others = Counter(verdict["nearest"] for verdict in verdicts if verdict)
            candidates = list(dict.fromkeys([track.nearest, *(name for name, _ in others.most_common(3))]))[:3]
            facts |= Facts(candidates=candidates, threshold=line)
            yield PendingQuestion("threshold", track.id, 1 - distance / _NEAR, facts)


def _of_sounds(day: Day, threshold: Threshold) -> Iterator[PendingQuestion]:
    for call in (call for call in day.calls if call.arrived and not call.label and call.kind != DUET):
        facts = Facts(sound=call.id, utc=call.utc, said=call.individual, score=call.score, heard_as=call.kind)
        facts["candidates"], line = [call.nearest] if call.nearest else [], threshold(call.bundle, call.kind)
        if line is not None and call.score is not None and (distance := abs(call.score - line)) <= _NEAR:
            yield PendingQuestion("threshold", call.id, 1 - distance / _NEAR, facts | Facts(threshold=line))
        elif call.individual in (None, UNKNOWN):
            yield PendingQuestion("sound", call.id, (call.snr or 0) / 100, facts)
    sounds = schema.sounds
    events = select(*sounds.c["id", "utc"]).where(sounds.c.purpose == "event", sounds.c.arrived.is_not(None))
    for key, utc in day.connection.execute(events.where(day.holds(sounds))):
        yield PendingQuestion("sound", key, 0.9, Facts(sound=key, utc=utc, event=True))


def _of_boxes(day: Day, threshold: Threshold) -> Iterator[PendingQuestion]:
    """One a minute at most, since the pictures of a visit teach the same."""
    last = -float("inf")
    for picture in day.pictures:
        if not picture.arrived or picture.birds is None or picture.cropped or (picture.utc or 0) - last < 60:
            continue
        line, birds = threshold(picture.bundle, "finder"), picture.birds
        unsure = line is not None and any(bird["found"] < line + _SURE_BOX * (1 - line) for bird in birds)
        tagged = picture.tag and picture.tag not in day.names.test_tags
        if unsure or (not birds and tagged and not day.against_tag(picture)):
            last, whole = picture.utc or 0, ShownPicture(id=picture.id, box=None)
            facts = Facts(pictures=[whole], utc=last, boxes=[bird["box"] for bird in birds], tag=picture.tag)
            yield PendingQuestion("box", picture.id, 0.5 if birds else 0.9, facts)


def questions_of(day: Day) -> list[PendingQuestion]:
    thresholds = thresholds_of(day.study)

    def threshold(bundle: str | None, model: str | None) -> float | None:
        return thresholds.get(bundle or "", {}).get(model or "")

    found = [*_of_visits(day, threshold), *_of_sounds(day, threshold), *_of_boxes(day, threshold)]
    chosen, counts, reviewed = [], Counter[str](), schema.reviewed.c.id
    for question in sorted(found, key=lambda question: -question.merit):
        if counts[question.kind] < _MOST_A_DAY and not day.connection.scalar(
            select(reviewed).where(reviewed == question.id)
        ):
            counts[question.kind] += 1
            chosen.append(question)
    return chosen


def store_questions(day: Day, questions: list[PendingQuestion]) -> None:
    """In place of the day's earlier ones."""
    queue, place = schema.doubts, {"station": day.station, "day": day.day}
    earlier = (queue.c.station == day.station) & (queue.c.day == day.day) & (queue.c.kind != "stranger")
    day.connection.execute(queue.delete().where(earlier | queue.c.id.in_([question.id for question in questions])))
    rows = [
        place | {"id": key, "kind": kind, "priority": PRIORITY[kind] + min(0.99, max(0, merit)), "facts": facts}
        for kind, key, merit, facts in questions
    ]
    add_new(day.connection, queue, rows)
