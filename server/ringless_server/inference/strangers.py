"""Grouping repeat strangers into candidate individuals, and labelling one when a person names it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sqlalchemy import select

from ringless_models.vision.pictures import jpeg_text, open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.tracking import Track, Tracker, mean_projection
from ringless_server.curation.birds import bird_named
from ringless_server.curation.changes import changing
from ringless_server.curation.group_naming import Named, name_group
from ringless_server.curation.questions import PRIORITY
from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.db.store import add_new
from ringless_server.html_templates import templates
from ringless_server.progress import progress, say
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.records import UNKNOWN, VISIT_GAP_SECONDS, Box

PAGE = "strangers.html"
_LIST = "strangers.json"
_NEWEST_PICTURES = 10_000


class _Picture(NamedTuple):
    id: str
    station: str | None
    utc: float | None
    day: date | None
    path: str
    cropped: bool


@dataclass(frozen=True)
class StrangerVisit:
    """`pictures` are those with no other bird in them, which are the only ones that a name can label."""

    embedding: np.ndarray
    when: str
    pictures: list[str]
    shown: list[str]
    boxes: list[Box]
    nearest: str


def _tracks(study: Study, recogniser: Recogniser, rows: list[_Picture]) -> Iterator[Track]:
    """A step's origin is its picture's row, or None where the bird had company."""
    assert recogniser.gallery
    rows_in_turn = progress(rows, "Looking for strangers", len(rows))
    # A picture with no time is a visit by itself.
    for _, together in groupby(rows_in_turn, lambda row: row.station if row.utc else row.id):
        tracker = Tracker(recogniser.gallery, VISIT_GAP_SECONDS)
        for row in together:
            try:
                sightings = recogniser.identify(open_picture(study.media / row.path), row.cropped)
            except RinglessError as error:
                say(f"Skipped: {error}")
                continue
            yield from tracker.close(row.utc or 0)
            tracker.see(row.utc or 0, sightings, row if len(sightings) == 1 else None)
        yield from tracker.close()


def _visits(study: Study, recogniser: Recogniser, rows: list[_Picture]) -> list[StrangerVisit]:
    visits = []
    for track in _tracks(study, recogniser, rows):
        alone = [step for step in track.steps if step.origin]
        if alone and track.verdict.individual == UNKNOWN:
            row = alone[0].origin
            when = f"{study.local(row.utc):%Y-%m-%d %H:%M}" if row.utc else str(row.day or "undated")
            # The first and the last picture show whether another bird took over.
            ends = (
                open_picture(study.media / step.origin.path).crop(step.sighting.box)
                for step in alone[:1] + alone[1:][-1:]
            )
            shown, pictures = [jpeg_text(np.asarray(end)) for end in ends], [step.origin.id for step in alone]
            visits.append(
                StrangerVisit(
                    mean_projection(track.steps),
                    f"{row.station or 'imported'} {when}",
                    pictures,
                    shown,
                    [step.sighting.box for step in alone],
                    track.verdict.nearest,
                )
            )
    return visits


def _key(pictures: list[list[str]]) -> str:
    return f"{pictures[0][0]}-{len(pictures)}"


def _put_in_queue(study: Study, candidates: list[list[StrangerVisit]]) -> None:
    rows = []
    for group in candidates:
        visits = [
            {
                "when": visit.when,
                "pictures": [{"id": key, "box": box} for key, box in zip(visit.pictures, visit.boxes, strict=True)],
            }
            for visit in group
        ]
        facts = {
            "visits": visits,
            "candidates": [name for name, _ in Counter(visit.nearest for visit in group).most_common(2)],
        }
        row = {
            "id": _key([visit.pictures for visit in group]),
            "station": NOWHERE,
            "day": UNDATED,
            "kind": "stranger",
            "facts": facts,
        }
        rows.append(row | {"priority": PRIORITY["stranger"] + 1 - 1 / len(group)})
    with study.store.begin() as connection:
        connection.execute(schema.doubts.delete().where(schema.doubts.c.kind == "stranger"))
        add_new(connection, schema.doubts, rows)


def find_candidates(study: Study) -> list[list[StrangerVisit]]:
    """Writes the page for a person to check and the list that `name_candidate` reads, and fills the review queue."""
    folder = choose_bundle(study, None)
    recogniser, trained = Recogniser(folder), read_provenance(folder).sight
    if trained is None:
        raise RinglessError("there is no sight model yet. Run `ringless retrain`.")
    pictures = schema.pictures
    query = (
        select(*pictures.c[_Picture._fields])
        .outerjoin(schema.labels)
        .where(schema.labels.c.picture.is_(None), pictures.c.tag.is_(None))
        .where(pictures.c.arrived.is_not(None), pictures.c.trigger != "empty")
        .where(pictures.c.cropped | (recogniser.finder is not None))
    )
    with study.store.connect() as connection:
        newest = query.order_by(pictures.c.arrived.desc()).limit(_NEWEST_PICTURES)
        rows = [_Picture(*row) for row in connection.execute(newest)]
    visits = _visits(study, recogniser, sorted(rows, key=lambda row: (row.station or "", row.utc or 0)))
    candidates = []
    if len(visits) > 1:
        # Two strangers are one bird at about the likeness at which an enrolled bird would be named.
        tree = linkage(np.stack([visit.embedding for visit in visits]), "average", "cosine")
        calibration = trained.figures.calibration
        groups = fcluster(tree, 1 - max(calibration.same_bird, calibration.threshold), "distance")
        candidates = [[visits[index] for index in np.flatnonzero(groups == group)] for group in np.unique(groups)]
        candidates = sorted((group for group in candidates if len(group) > 1), key=len, reverse=True)
    durable.write(
        study.folder / _LIST, json.dumps([[visit.pictures for visit in group] for group in candidates]).encode()
    )
    durable.write(
        study.folder / PAGE, templates.get_template(PAGE).render(bundle=recogniser.name, candidates=candidates).encode()
    )
    _put_in_queue(study, candidates)
    return candidates


def name_candidate(study: Study, number: int, individual: str, without: list[int]) -> Named:
    """Naming a candidate again replaces the name."""
    candidates = json.loads((study.folder / _LIST).read_text()) if (study.folder / _LIST).exists() else []
    if not 1 <= number <= len(candidates):
        raise RinglessError(f"there is no candidate {number}. Run `ringless strangers` and open its page.")
    visits = dict(enumerate(candidates[number - 1], 1))
    if missing := set(without) - set(visits):
        raise RinglessError(f"candidate {number} has no visit {min(missing)}")
    others = [picture for visit in set(without) for picture in visits.pop(visit)]
    if not visits:
        raise RinglessError(f"that leaves candidate {number} no visit to name")
    with changing(study) as change:
        bird, members = bird_named(change, individual), [picture for own in visits.values() for picture in own]
        named = name_group(change, schema.labels, members, bird, others)
        change.set(schema.reviewed, {"id": _key(candidates[number - 1])}, {})
        change.text = f"Named {len(visits)} visits {bird}"
    return named
