"""`ringless find` and `ringless identify`, for pictures and videos."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser, Recognises
from ringless_models.vision.tracking import Track, Tracker
from ringless_models.vision.videos import video_frames
from ringless_server.inference.annotate import Mark, write_annotated
from ringless_server.inference.best import BEST
from ringless_server.inference.tabulate import Reader
from ringless_server.registry.summary import NO_SUMMARY, SIGHT, Summary
from ringless_shared.io.folders import PICTURES, VIDEOS
from ringless_shared.records import Box, Verdict

VIDEO_STEP_SECONDS = 0.1
_BLANK = Image.new("RGB", (8, 8))


class FoundBird(NamedTuple):
    file: str
    x: float
    y: float
    width: float
    height: float
    score: float
    time: float | None


class IdentifiedBird(NamedTuple):
    """`track` to `frames` are for a visit in a video. `probability` is that of `nearest` being right."""

    file: str
    individual: str
    nearest: str
    score: float
    x: float
    y: float
    width: float
    height: float
    bundle: str
    track: int | None = None
    start: float | None = None
    end: float | None = None
    frames: int | None = None
    probability: float | None = None


def _corner_and_size(box: Box) -> tuple[float, float, float, float]:
    left, top, right, bottom = box
    return round(left, 1), round(top, 1), round(right - left, 1), round(bottom - top, 1)


def bird_finder(recogniser: Recogniser) -> Reader:
    def rows_of(file: Path) -> list[FoundBird]:
        is_video = file.suffix.lower() in VIDEOS
        frames = video_frames(file, VIDEO_STEP_SECONDS) if is_video else [(None, open_picture(file))]
        return [
            FoundBird(str(file), *_corner_and_size(found.box), found.score, time)
            for time, frame in frames
            for found in recogniser.find(frame)
        ]

    return Reader(PICTURES | VIDEOS, FoundBird._fields, rows_of, lambda: recogniser.find(_BLANK))


def _watch(recogniser: Recognises, video: Path, cropped: bool, gap: float) -> tuple[list[float], list[Track]]:
    """The times of the frames that were examined, and the visits in order."""
    assert recogniser.gallery
    tracker, times, visits = Tracker(recogniser.gallery, gap), [], []
    for time, frame in video_frames(video, VIDEO_STEP_SECONDS):
        visits += tracker.close(time)
        tracker.see(time, recogniser.identify(frame, cropped))
        times.append(time)
    # A bird in a single frame of a video is far more often the finder's slip than a visit.
    visits = [visit for visit in visits + tracker.close() if len(visit.steps) >= min(2, len(times))]
    return times, sorted(visits, key=lambda visit: visit.steps[0].time)


def bird_identifier(
    recogniser: Recognises, cropped: bool, gap: float = 2.0, annotate: Path | None = None, summary: Summary = NO_SUMMARY
) -> Reader:
    """A picture gives a row per bird, and a video a row per visit, with the bird's last box."""

    def row(file: Path, verdict: Verdict, box: Box) -> IdentifiedBird:
        return IdentifiedBird(
            str(file),
            verdict.individual,
            verdict.nearest,
            verdict.score,
            *_corner_and_size(box),
            recogniser.name,
            probability=verdict.score if recogniser.name.endswith(BEST) else summary.probability(SIGHT, verdict.score),
        )

    def rows_of(file: Path) -> list[IdentifiedBird]:
        if file.suffix.lower() not in VIDEOS:
            sightings = recogniser.identify(open_picture(file), cropped)
            return [row(file, sighting.verdict, sighting.box) for sighting in sightings]
        times, visits = _watch(recogniser, file, cropped, gap)
        if annotate:
            marks: dict[float, list[Mark]] = {time: [] for time in times}
            for number, visit in enumerate(visits, 1):
                for step in visit.steps:
                    marks[step.time].append(Mark(step.sighting.box, f"{number}: {visit.verdict.individual}"))
            write_annotated(file, annotate, list(marks.items()))
        return [
            row(file, visit.verdict, visit.steps[-1].sighting.box)._replace(
                track=number, start=visit.steps[0].time, end=visit.steps[-1].time, frames=len(visit.steps)
            )
            for number, visit in enumerate(visits, 1)
        ]

    return Reader(PICTURES | VIDEOS, IdentifiedBird._fields, rows_of, lambda: recogniser.identify(_BLANK, cropped))
