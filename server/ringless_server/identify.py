"""`ringless find` and `ringless identify`: a bundle run on a user's files."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from ringless_models.pictures import open_picture, video_frames
from ringless_models.recogniser import Recogniser
from ringless_models.tracking import Stay, Tracker
from ringless_server.annotate import Mark, write_annotated
from ringless_server.progress import progress
from ringless_shared.errors import RinglessError
from ringless_shared.folders import PICTURES, VIDEOS, walk
from ringless_shared.records import Box, Verdict
from ringless_shared.tables import write_table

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

Rows = list[tuple[object, ...]]
VIDEO_STEP_SECONDS = 0.1
_AHEAD = 64


def _sides(box: Box) -> tuple[float, ...]:
    left, top, right, bottom = box
    return tuple(round(value, 1) for value in (left, top, right - left, bottom - top))


def _tabulate(
    paths: list[Path], out: Path, header: tuple[str, ...], rows_of: Callable[[Path], Rows]
) -> tuple[int, int, list[str]]:
    """Rows written, files read, and why each other file was skipped."""
    files = list(walk(paths, PICTURES | VIDEOS))
    if not files:
        raise RinglessError(f"there are no pictures or videos in {', '.join(map(str, paths))}")
    skipped: list[str] = []

    def attempt(file: Path) -> Rows:
        try:
            return rows_of(file)
        except RinglessError as error:
            skipped.append(str(error))
            return []

    def results() -> Iterator[Rows]:
        # Decoding and the networks release the interpreter's lock, so threads use every core.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(files), _AHEAD):
                yield from pool.map(attempt, files[start : start + _AHEAD])
        if len(skipped) == len(files):
            raise RinglessError(skipped[0])

    count = write_table(out, header, (row for rows in progress(results(), "Reading files", len(files)) for row in rows))
    return count, len(files) - len(skipped), skipped


def find_in_files(recogniser: Recogniser, paths: list[Path], out: Path) -> tuple[int, int, list[str]]:
    def rows_of(file: Path) -> Rows:
        is_video = file.suffix.lower() in VIDEOS
        frames = video_frames(file, VIDEO_STEP_SECONDS) if is_video else [(None, open_picture(file))]
        return [
            (str(file), *_sides(found.box), found.score, time)
            for time, frame in frames
            for found in recogniser.find(frame)
        ]

    recogniser.find(Image.new("RGB", (8, 8)))  # A bundle with no finder fails here, once.
    return _tabulate(paths, out, FIND_COLUMNS, rows_of)


def _watch(recogniser: Recogniser, video: Path, cropped: bool, gap: float) -> tuple[list[float], list[Stay]]:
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


def identify_files(
    recogniser: Recogniser, paths: list[Path], out: Path, cropped: bool, gap: float, annotate: Path | None
) -> tuple[int, int, list[str]]:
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

    recogniser.identify(Image.new("RGB", (8, 8)), cropped)  # A bundle that lacks a model fails here, once.
    return _tabulate(paths, out, IDENTIFY_COLUMNS, rows_of)
