"""Where a picture's outlines come from: the store, SAM within a person's boxes, or a teacher."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from sqlalchemy import select

from ringless_models.training.finder.teachers import DetrSam, MaskRcnn, Sam, Teacher
from ringless_models.training.loop import Job
from ringless_models.vision.outlines import Outline, Outlined
from ringless_models.vision.pictures import open_picture
from ringless_server.db import schema
from ringless_server.db.store import put
from ringless_server.progress import progress
from ringless_server.registry.fingerprint import fingerprint, weights_mark
from ringless_server.study.folder import Study


class StoredPicture(NamedTuple):
    """`tagged` says that a tag was read through the exposure."""

    id: str
    path: str
    station: str | None
    day: date | None
    trigger: str | None
    tagged: bool
    individual: str | None


class Outlines:
    """Teachers are slow, so each picture's outlines are stored as soon as they are drawn."""

    def __init__(self, study: Study) -> None:
        self._study = study
        with study.store.connect() as connection:
            self._known = {(row.picture, row.source): row.birds for row in connection.execute(select(schema.outlines))}

    def has(self, row: StoredPicture, source: str) -> bool:
        return (row.id, source) in self._known

    def get(self, row: StoredPicture, source: str) -> Outlined:
        return Outlined(self._study.media / row.path, [Outline(**bird) for bird in self._known[row.id, source]])

    def add(self, row: StoredPicture, source: str, outlines: list[Outline]) -> None:
        birds = self._known[row.id, source] = [outline.model_dump(mode="json") for outline in outlines]
        with self._study.store.begin() as connection:
            put(connection, schema.outlines, {"picture": row.id, "source": source, "birds": birds})


def drawn_by_people(study: Study, rows: list[StoredPicture], outlines: Outlines) -> list[Outlined]:
    """SAM fills in the masks where people drew only boxes; with no teacher, the mask is the box."""
    sam, examples = Sam(), []
    for row in progress(rows, "Reading outlines", len(rows)):
        example = outlines.get(row, "person")
        if study.settings.finder.teacher != "none" and not all(outline.polygons for outline in example.outlines):
            source = f"sam {fingerprint(example.outlines)}"
            if not outlines.has(row, source):
                outlines.add(row, source, sam.complete(open_picture(example.path), example.outlines))
            example = outlines.get(row, source)
        examples.append(example)
    return examples


def teacher_of(study: Study, job: Job, by_people: list[Outlined]) -> tuple[str, Callable[[], Teacher]]:
    """The name that its outlines are stored under, and a way to load it if it turns out to be needed."""
    settings = study.settings.finder
    if settings.teacher != "mask-rcnn":
        return settings.teacher, DetrSam
    weights = settings.teacher_weights and str(study.folder / settings.teacher_weights)
    name = f"mask-rcnn {fingerprint(weights_mark(weights), by_people, job.steps)}"

    def load() -> Teacher:
        teacher = MaskRcnn(weights)
        if by_people:
            teacher.fine_tune(replace(job, folder=job.folder / name.replace(" ", "-")), by_people)
        return teacher

    return name, load
