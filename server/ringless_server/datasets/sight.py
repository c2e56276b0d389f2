"""The labelled crops that the sight model learns from, decided afresh with the best finder there is."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from sqlalchemy import select

from ringless_models.splits import NO_DAY, Origins, spread
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.sight import cut_out
from ringless_server.db import schema
from ringless_server.evidence.label_rule import NO_BIRD, against_birds
from ringless_server.evidence.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE
from ringless_server.evidence.picture_labels import PictureLabels
from ringless_server.fleet.roster import EVERYONE, belongs, places_of
from ringless_server.progress import progress
from ringless_server.registry.training_files import TrainingFile, Use, file_in
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import Preprocessing
from ringless_shared.records import NOT_OURS, Box

LEAST_PER_BIRD = 5


@dataclass(frozen=True, slots=True)
class Labelled:
    id: str
    path: Path
    individual: str
    day: int
    station: str
    time: float
    cropped: bool
    perch: Box
    person_saw: list[Box] | None
    on_a_timer: bool

    def as_training_file(self, study: Study, use: Use) -> TrainingFile:
        return TrainingFile(file_in(study, self.path), self.individual, self.day, use)


@dataclass(frozen=True)
class SightData:
    """`miss_rate` is the share of labelled whole pictures in which the finder sees no bird.

    `usual_side` is the median size of a bird in its picture, in pixels.
    """

    pictures: list[Labelled]
    origins: Origins
    finder: Finder | None
    usual_side: float
    miss_rate: float | None
    notes: list[str]

    def open(self, row: int) -> tuple[Image.Image, Found | None]:
        """The bird is found again, since a large study's masks would not fit in memory."""
        picture = open_picture(self.pictures[row].path)
        found = bird_in(picture, self.pictures[row], self.finder)
        return picture, found if isinstance(found, Found) else None


def labelled_pictures(study: Study, as_of: float, group: str = EVERYONE) -> tuple[list[Labelled], Counter[str]]:
    """Those that a person or the reads vouch for, in order, and why the others fail."""
    pictures, labels, outlines = schema.pictures, schema.labels, schema.outlines
    query = (
        select(pictures, outlines.c.birds)
        .outerjoin(labels)
        .outerjoin(outlines, (outlines.c.picture == pictures.c.id) & (outlines.c.source == "person"))
        .where(pictures.c.arrived <= as_of, labels.c.individual.is_not(None) | pictures.c.tag.is_not(None))
        .order_by(pictures.c.day.nulls_first(), pictures.c.utc.nulls_first(), pictures.c.path)
    )
    found, left_out, places = [], Counter[str](), places_of(study, group)
    with study.store.connect() as connection:
        evidence = PictureLabels(study, connection)
        for row in (row for row in connection.execute(query) if belongs(places, row.station)):
            if isinstance(who := evidence.of(row.station, row.day, row.id), str):
                left_out[who] += 1
                continue
            found.append(
                Labelled(
                    id=row.id,
                    path=study.media / row.path,
                    individual=who.bird,
                    day=row.day.toordinal() if row.day else NO_DAY,
                    station=row.station or "",
                    time=np.nan if row.utc is None else row.utc,
                    cropped=row.cropped,
                    perch=row.perch,
                    person_saw=None if row.birds is None else [bird["box"] for bird in row.birds],
                    on_a_timer=row.trigger == "timer",
                )
            )
    return found, left_out


def bird_in(picture: Image.Image, item: Labelled, finder: Finder | None) -> Found | str | None:
    """The one bird, the reason that there is not exactly one, or None for a picture that is already cropped."""
    if item.cropped:
        return None
    if finder is None:
        return "there is no finder yet to check it"
    finds = finder.find(picture, finder.spec.doubt)
    sure = [found for found in finds if found.score >= finder.spec.threshold]
    if item.person_saw is None:
        reason = against_birds([found.box for found in sure], len(finds) - len(sure), picture.size, item.perch)
        return reason or sure[0]
    boxes = item.person_saw
    reason = against_birds(boxes, 0, picture.size, item.perch)
    return reason or next((found for found in finds if overlaps(found.box, boxes[0])[0, 0] >= 0.5), NO_BIRD)


def check_pictures(
    labelled: list[Labelled], left_out: Counter[str], finder: Finder | None, most_per_bird: int
) -> SightData:
    """Keeps those that show one bird, of birds that have enough."""
    by_bird = defaultdict(list)
    for item in labelled:
        by_bird[item.individual].append(item)
    chosen = [
        own[index] for own in by_bird.values() for index in spread(np.array([item.day for item in own]), most_per_bird)
    ]
    kept: list[Labelled] = []
    left_out, searched, missed, first = left_out.copy(), 0, 0, 0
    too_few, sides = [], []
    for index, item in enumerate(progress(chosen, "Checking labelled pictures", len(chosen))):
        try:
            picture = open_picture(item.path)
            found = bird_in(picture, item, finder)
        except RinglessError:
            found = "the file is missing or damaged"
        if finder and not (item.cropped or item.on_a_timer) and item.individual != NOT_OURS:
            searched, missed = searched + 1, missed + (found == NO_BIRD)
        if isinstance(found, str):
            left_out[found] += 1
        else:
            left, top, right, bottom = found.box if found else (0, 0, *picture.size)
            sides.append(((right - left) * (bottom - top)) ** 0.5)
            kept.append(item)
        if index + 1 == len(chosen) or chosen[index + 1].individual != item.individual:
            if len(kept) - first < LEAST_PER_BIRD and item.individual != NOT_OURS:
                too_few.append(f"{item.individual} ({len(kept) - first})")
                del kept[first:]
            first = len(kept)

    notes = [f"Left out {count} labelled pictures: {reason}." for reason, count in left_out.most_common()]
    if too_few:
        more = f" and {len(too_few) - 20} more" if len(too_few) > 20 else ""
        notes.append(f"Left out birds with under {LEAST_PER_BIRD} usable pictures: {', '.join(too_few[:20])}{more}.")
    if searched and missed / searched > HIGH_MISS_RATE:
        notes.append(
            f"The finder sees no bird in {missed / searched:.0%} of the pictures that should have one. {ASK_FOR_BOXES}"
        )
    columns = (np.array([getattr(item, name) for item in kept]) for name in ("individual", "day", "station", "time"))
    usual_side, miss_rate = float(np.median(sides or [0])), missed / searched if searched else None
    return SightData(kept, Origins(*columns), finder, usual_side, miss_rate, notes)


def cut_crops(data: SightData, shape: Preprocessing, masked: bool, scratch: Path) -> np.ndarray:
    """They are kept in a temporary file, so that a large study does not need the memory for them."""
    scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as file:
        crops = np.memmap(file, np.uint8, "w+", shape=(len(data.pictures), shape.height, shape.width, 3))
    for row in progress(range(len(crops)), "Cutting out birds", len(crops)):
        crops[row] = cut_out(*data.open(row), shape, masked)
    return crops
