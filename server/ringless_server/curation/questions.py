"""What in a day is worth a person's look. The higher the priority, the more the answer should teach."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.evidence.day import Day, DayPicture
from ringless_server.evidence.visits import Visit
from ringless_server.registry.bundles import thresholds_of
from ringless_shared.records import DUET, UNKNOWN

Kind = Literal["disagreement", "threshold", "stranger", "sound", "box"]
PRIORITY: dict[Kind, float] = {"disagreement": 5, "threshold": 4, "stranger": 3, "sound": 2, "box": 1}

_NEAR = 0.05
_SURE_BOX = 0.15
_MOST_A_DAY = 10
"""Of each kind. More come up as these are answered."""

PendingQuestion = tuple[Kind, str, float, dict[str, Any]]


def shown(shot: DayPicture) -> dict[str, Any]:
    return {"id": shot.row.id, "box": shot.birds[0]["box"] if shot.birds else None}


def _of_visits(
    visits: list[Visit], names: Callable[[str], str], threshold: Callable[[str, str], float | None]
) -> Iterator[PendingQuestion]:
    for visit in visits:
        shots = [one for one in visit.shots if one.row.arrived]
        if not (said := visit.said) or not shots or visit.who.source == "person":
            continue
        facts = {
            "pictures": [shown(one) for one in shots],
            "utc": visit.start,
            "said": said["individual"],
            "score": said["score"],
        }
        if visit.known and said["individual"] != UNKNOWN and names(said["individual"]) != names(visit.known.name):
            more = {"tag": visit.known.name, "candidates": [visit.known.name, said["individual"]]}
            yield "disagreement", said["id"], said["score"], facts | more
            continue
        line = threshold(said["bundle"], "sight")
        if visit.who.source == "model" and line is not None and (distance := abs(said["score"] - line)) <= _NEAR:
            others = Counter(bird["verdict"]["nearest"] for one in shots for bird in one.birds or [] if bird["verdict"])
            candidates = list(dict.fromkeys([said["nearest"], *(name for name, _ in others.most_common(3))]))[:3]
            yield "threshold", said["id"], 1 - distance / _NEAR, facts | {"candidates": candidates, "threshold": line}


def _of_sounds(day: Day, threshold: Callable[[str, str], float | None]) -> Iterator[PendingQuestion]:
    for call in day.calls:
        if call["arrived"] and not call["label"] and call["kind"] != DUET:
            facts = {
                "sound": call["id"],
                "utc": call["utc"],
                "said": call["individual"],
                "score": call["score"],
                "heard_as": call["kind"],
            }
            facts["candidates"], line = (
                [call["nearest"]] * bool(call["nearest"]),
                threshold(call["bundle"], call["kind"]),
            )
            if line is not None and call["score"] is not None and (distance := abs(call["score"] - line)) <= _NEAR:
                yield "threshold", call["id"], 1 - distance / _NEAR, facts | {"threshold": line}
            elif call["individual"] in (None, UNKNOWN):
                yield "sound", call["id"], (call["snr"] or 0) / 100, facts
    sounds = schema.sounds
    events = select(*sounds.c["id", "utc"]).where(
        day.holds(sounds), sounds.c.purpose == "event", sounds.c.arrived.is_not(None)
    )
    for key, utc in day.connection.execute(events):
        yield "sound", key, 0.9, {"sound": key, "utc": utc, "event": True}


def _of_boxes(day: Day, threshold: Callable[[str, str], float | None]) -> Iterator[PendingQuestion]:
    """One a minute at most, since the pictures of a visit teach the same."""
    last = -float("inf")
    for shot in (one for one in day.shots if one.row.arrived and one.birds is not None and not one.row.cropped):
        line, birds = threshold(str(shot.bundle), "finder"), shot.birds or []
        unsure = line is not None and any(bird["found"] < line + _SURE_BOX * (1 - line) for bird in birds)
        if shot.row.utc - last >= 60 and (unsure or (not birds and day.tag_on(shot))):
            last, boxes = shot.row.utc, [bird["box"] for bird in birds]
            facts = {"pictures": [{"id": shot.row.id, "box": None}], "utc": last, "boxes": boxes, "tag": shot.row.tag}
            yield "box", shot.row.id, 0.5 if birds else 0.9, facts


def questions_of(day: Day, visits: list[Visit], names: Callable[[str], str]) -> list[dict[str, Any]]:
    """As rows."""
    thresholds = thresholds_of(day.study)

    def threshold(bundle: str, model: str) -> float | None:
        return thresholds.get(bundle, {}).get(model)

    found = sorted(
        [*_of_visits(visits, names, threshold), *_of_sounds(day, threshold), *_of_boxes(day, threshold)],
        key=lambda one: -one[2],
    )
    rows, counts = [], Counter[str]()
    for kind, key, merit, facts in found:
        if counts[kind] < _MOST_A_DAY and not day.connection.scalar(
            select(schema.reviewed.c.id).where(schema.reviewed.c.id == key)
        ):
            counts[kind] += 1
            priority = PRIORITY[kind] + min(0.99, max(0, merit))
            rows.append(
                {"id": key, "station": day.station, "day": day.day, "kind": kind, "priority": priority, "facts": facts}
            )
    return rows
