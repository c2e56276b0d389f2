"""`ringless find` and `ringless identify`: a bundle run on a user's files."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from ringless_models.pictures import open_picture, video_frames
from ringless_models.recogniser import Recogniser
from ringless_models.tracking import Track, Tracker
from ringless_server.annotate import Mark, write_annotated
from ringless_server.progress import progress
from ringless_shared.errors import RinglessError
from ringless_shared.folders import PICTURES, VIDEOS, walk
from ringless_shared.records import Box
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


def identify_files(
    recogniser: Recogniser, paths: list[Path], out: Path, cropped: bool, gap: float, annotate: Path | None
) -> tuple[int, int, list[str]]:
    """A picture gives a row per bird, and a video a row per visit, with the box where the bird was last seen."""

    def rows_of(file: Path) -> Rows:
        if file.suffix.lower() not in VIDEOS:
            return [
                (str(file), *seen.verdict.model_dump().values(), *_sides(seen.box), recogniser.name, *[None] * 4)
                for seen in recogniser.identify(open_picture(file), cropped)
            ]
        assert recogniser.gallery
        tracker, tracks = Tracker(recogniser.gallery, gap), dict[int, Track]()
        boxes: list[tuple[float, list[tuple[Box, int]]]] = []
        for time, frame in video_frames(file, VIDEO_STEP_SECONDS):
            tracker.close(time)
            seen = tracker.see(time, recogniser.identify(frame, cropped))
            tracks |= {track.number: track for track in seen}
            boxes.append((time, [(track.last.box, track.number) for track in seen]))
        # A bird in a single frame of a video is far more often the finder's slip than a visit.
        visits = [track for track in tracks.values() if track.pictures >= min(2, len(boxes))]
        verdicts = {track.number: track.verdict(recogniser.gallery) for track in visits}
        if annotate:
            marks = [
                (
                    time,
                    [
                        Mark(box, f"{number}: {verdicts[number].individual}")
                        for box, number in birds
                        if number in verdicts
                    ],
                )
                for time, birds in boxes
            ]
            write_annotated(file, annotate, marks)
        return [
            (
                str(file),
                *verdicts[one.number].model_dump().values(),
                *_sides(one.last.box),
                recogniser.name,
                one.number,
                one.start,
                one.end,
                one.pictures,
            )
            for one in visits
        ]

    recogniser.identify(Image.new("RGB", (8, 8)), cropped)  # A bundle that lacks a model fails here, once.
    return _tabulate(paths, out, IDENTIFY_COLUMNS, rows_of)
