"""The outlined pictures that the finder learns from: people's, and a teacher's for a varied sample of the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
from sqlalchemy import select

from ringless_models.splits import NO_DAY, hold_out, most_varied, scenes, spread, thumbnails
from ringless_models.training.loop import Job
from ringless_models.vision.outlines import Outlined
from ringless_models.vision.pictures import open_picture
from ringless_server.datasets.outlining import Outlines, StoredPicture, drawn_by_people, teacher_of
from ringless_server.db import schema
from ringless_server.evidence.miss_rate import ASK_FOR_BOXES, HIGH_MISS_RATE, TAG_STAYED
from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_server.registry.training_files import TrainingFile
from ringless_server.study.folder import Study
from ringless_shared.errors import TooLittleData
from ringless_shared.records import NOT_OURS

LEAST_PICTURES = 10
_MOST_PICTURES = 4000
_EMPTY_PER_MONTH = 6
_PER_NEW_MONTH = 30
_LOOKED_AT_PER_CHOICE = 4


@dataclass
class FinderData:
    training: list[Outlined]
    validation: list[Outlined]
    split: str
    by_people: int
    notes: list[str]
    files: list[TrainingFile]


def _readable(study: Study, rows: list[StoredPicture], notes: list[str]) -> list[StoredPicture]:
    problems: list[str] = []
    good = [row for row, _ in successes(lambda row: open_picture(study.media / row.path, at_least=64), rows, problems)]
    notes += [f"Left out: {problem}." for problem in problems]
    return good


def _periods(rows: list[StoredPicture], form: str) -> np.ndarray:
    return np.array([f"{row.station} {row.day and row.day.strftime(form)}" for row in rows])


def _sample(
    study: Study, pool: list[StoredPicture], done: list[StoredPicture], notes: list[str]
) -> list[StoredPicture]:
    """Up to the sample's size, and after that a few from each station's month that has none."""
    wanted = study.settings.finder.sample - len(done)
    if wanted <= 0:
        months = _periods(pool, "%Y-%m")
        new = ~np.isin(months, _periods(done, "%Y-%m")) & np.array([row.day is not None for row in pool], bool)
        pool, wanted = [pool[index] for index in np.flatnonzero(new)], _PER_NEW_MONTH * len(set(months[new]))
        wanted = min(wanted, study.settings.finder.sample)
    pool = _readable(
        study, [pool[index] for index in spread(_periods(pool, "%F"), _LOOKED_AT_PER_CHOICE * wanted)], notes
    )
    return (
        [pool[index] for index in most_varied(thumbnails(study.media / row.path for row in pool), wanted)]
        if pool
        else []
    )


def gather_outlines(study: Study, job: Job, as_of: float) -> FinderData | None:
    """None where the study has no whole pictures. `job.steps` also cuts the teacher's sample short."""
    pictures = schema.pictures
    query = (
        select(
            *pictures.c["id", "path", "station", "day", "trigger"],
            TAG_STAYED.label("tagged"),
            schema.labels.c.individual,
        )
        .outerjoin(schema.labels)
        .where(pictures.c.arrived <= as_of, ~pictures.c.cropped)
        .order_by(pictures.c.id)
    )
    with study.store.connect() as connection:
        rows = [StoredPicture._make(row) for row in connection.execute(query)]
    if not rows:
        return None
    outlines = Outlines(study)
    notes: list[str] = []
    drawn = _readable(study, [row for row in rows if outlines.has(row, "person")], notes)
    examples = list(zip(drawn, drawn_by_people(study, drawn, outlines), strict=True))
    rest = [row for row in rows if not outlines.has(row, "person")]
    empty = [row for row in rest if row.trigger == "empty"]
    # The first of each station's months, so that one more empty frame does not call for a new finder.
    empty.sort(key=lambda row: row.day or date.min)
    months = _periods(empty, "%Y-%m")
    empty = [
        empty[index] for month in np.unique(months) for index in np.flatnonzero(months == month)[:_EMPTY_PER_MONTH]
    ]
    empty = _readable(study, empty, notes)

    if study.settings.finder.teacher == "none":
        examples += [(row, Outlined(study.media / row.path, [])) for row in empty]
    else:
        source, load = teacher_of(study, job, [example for _, example in examples])
        rest = [row for row in rest if row.trigger != "empty"]
        taught = [row for row in rest if outlines.has(row, source)]
        sample = _sample(study, [row for row in rest if not outlines.has(row, source)], drawn + taught, notes)
        if job.steps:
            sample = sample[: max(0, max(job.steps, 2 * LEAST_PICTURES) - len(drawn) - len(taught))]
        teacher = cache(load)
        new = [row for row in sample + empty if not outlines.has(row, source)]
        for row in progress(new, "Outlining birds with the teacher", len(new)):
            outlines.add(row, source, teacher().outline(open_picture(study.media / row.path)))
        taught = sorted(_readable(study, taught, notes) + sample + empty, key=lambda row: row.id)
        examples += _believable([(row, outlines.get(row, source)) for row in taught], notes)

    with_birds = sum(any(outline.sure for outline in example.outlines) for _, example in examples)
    if with_birds < LEAST_PICTURES:
        raise TooLittleData(
            f"the finder needs {LEAST_PICTURES} pictures with outlined birds, and the study has {with_birds}. "
            "Collect more, or draw boxes and run `ringless import boxes`."
        )
    examples = [examples[index] for index in spread(_periods([row for row, _ in examples], "%F"), _MOST_PICTURES)]
    return _split(examples, len(drawn), notes)


def _believable(
    examples: list[tuple[StoredPicture, Outlined]], notes: list[str]
) -> list[tuple[StoredPicture, Outlined]]:
    """Where a tag or label says that there is a bird and the teacher sees none, the teacher is wrong."""
    due = [(row, example) for row, example in examples if row.tagged or row.individual not in (None, NOT_OURS)]
    missed = {row.id for row, example in due if not any(outline.sure for outline in example.outlines)}
    # An enclosure's bird may just be out of sight.
    sure = [row.id in missed for row, _ in due if row.trigger != "timer"]
    if sum(sure) > HIGH_MISS_RATE * len(sure):
        notes.append(
            f"The teacher sees no bird in {sum(sure)} of {len(sure)} pictures that should have one. {ASK_FOR_BOXES}"
        )
    return [(row, example) for row, example in examples if row.id not in missed]


def _split(examples: list[tuple[StoredPicture, Outlined]], by_people: int, notes: list[str]) -> FinderData:
    has_bird = np.array([any(outline.sure for outline in example.outlines) for _, example in examples])
    ways: dict[str, Callable[[], np.ndarray]] = {
        "day": lambda: np.array([row.day.toordinal() if row.day else 0 for row, _ in examples]),
        "scene, as the days are too few or unknown": lambda: scenes(
            thumbnails(example.path for _, example in examples), 40
        ),
        "picture, as they all look alike": lambda: np.arange(len(examples)),
    }
    for split, grouping in ways.items():  # noqa: B007 (the last one tried is the one used)
        groups = grouping()
        held = np.isin(groups, groups[has_bird][hold_out(groups[has_bird])])
        if held[has_bird].mean() >= 0.05:
            break
    training, validation = ([examples[index][1] for index in np.flatnonzero(held == side)] for side in (False, True))
    files = [
        TrainingFile(
            f"media/{row.path}", None, row.day.toordinal() if row.day else NO_DAY, "validation" if out else "training"
        )
        for (row, _), out in zip(examples, held, strict=True)
    ]
    return FinderData(training, validation, split, by_people, notes, files)
