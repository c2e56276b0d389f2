"""`ringless find` and `ringless identify`, for pictures and videos."""

from pathlib import Path

from PIL import Image

from ringless_models.vision.pictures import open_picture, video_frames
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.tracking import Track, Tracker
from ringless_server.inference.annotate import Mark, write_annotated
from ringless_server.inference.tabulate import Reader, Rows
from ringless_shared.io.folders import PICTURES, VIDEOS
from ringless_shared.records import Box, Verdict

FIND_COLUMNS = ("file", "x", "y", "width", "height", "score", "time")
IDENTIFY_COLUMNS = (
    "file",
    "individual",
    "nearest",
    "score",
    "x",
    "y",
    "width",
    "height",
    "bundle",
    "track",
    "start",
    "end",
    "frames",
)

VIDEO_STEP_SECONDS = 0.1
_BLANK = Image.new("RGB", (8, 8))


def _sides(box: Box) -> tuple[float, ...]:
    left, top, right, bottom = box
    return tuple(round(value, 1) for value in (left, top, right - left, bottom - top))


def bird_finder(recogniser: Recogniser) -> Reader:
    def rows_of(file: Path) -> Rows:
        is_video = file.suffix.lower() in VIDEOS
        frames = video_frames(file, VIDEO_STEP_SECONDS) if is_video else [(None, open_picture(file))]
        return [
            (str(file), *_sides(found.box), found.score, time)
            for time, frame in frames
            for found in recogniser.find(frame)
        ]

    return Reader(PICTURES | VIDEOS, FIND_COLUMNS, rows_of, lambda: recogniser.find(_BLANK))


def _watch(recogniser: Recogniser, video: Path, cropped: bool, gap: float) -> tuple[list[float], list[Track]]:
    """The times of the frames looked at, and the visits in order."""
    assert recogniser.gallery
    tracker, times, stays = Tracker(recogniser.gallery, gap), [], []
    for time, frame in video_frames(video, VIDEO_STEP_SECONDS):
        stays += tracker.close(time)
        tracker.see(time, recogniser.identify(frame, cropped))
        times.append(time)
    # A bird in a single frame of a video is far more often the finder's slip than a visit.
    stays = [stay for stay in stays + tracker.close() if len(stay.steps) >= min(2, len(times))]
    return times, sorted(stays, key=lambda stay: stay.steps[0].time)


def bird_identifier(recogniser: Recogniser, cropped: bool, gap: float = 2.0, annotate: Path | None = None) -> Reader:
    """A picture gives a row per bird, and a video a row per visit, with the box where the bird was last seen."""

    def row(file: Path, verdict: Verdict, box: Box) -> tuple[object, ...]:
        return str(file), verdict.individual, verdict.nearest, verdict.score, *_sides(box), recogniser.name

    def rows_of(file: Path) -> Rows:
        if file.suffix.lower() not in VIDEOS:
            sightings = recogniser.identify(open_picture(file), cropped)
            return [(*row(file, seen.verdict, seen.box), *[None] * 4) for seen in sightings]
        times, stays = _watch(recogniser, file, cropped, gap)
        if annotate:
            marks: dict[float, list[Mark]] = {time: [] for time in times}
            for number, stay in enumerate(stays, 1):
                for step in stay.steps:
                    marks[step.time].append(Mark(step.seen.box, f"{number}: {stay.verdict.individual}"))
            write_annotated(file, annotate, list(marks.items()))
        return [
            (
                *row(file, stay.verdict, stay.steps[-1].seen.box),
                number,
                stay.steps[0].time,
                stay.steps[-1].time,
                len(stay.steps),
            )
            for number, stay in enumerate(stays, 1)
        ]

    return Reader(PICTURES | VIDEOS, IDENTIFY_COLUMNS, rows_of, lambda: recogniser.identify(_BLANK, cropped))
