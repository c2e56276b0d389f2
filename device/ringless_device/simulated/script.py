"""What a replay acts out: a user's pictures or videos, arranged as visits."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from ringless_models.vision.pictures import open_picture, to_jpeg
from ringless_models.vision.videos import video_frames
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order
from ringless_shared.io.folders import VIDEOS, walk
from ringless_shared.io.media_lists import Listed, list_media
from ringless_shared.io.media_names import read_name
from ringless_shared.records import NOT_OURS
from ringless_shared.tags import parse_tag

_SAME_VISIT_SECONDS = 10


@dataclass(frozen=True)
class Act:
    """One bird's visit, which begins no earlier than `start`."""

    start: float
    individual: str | None
    files: list[Path]

    @property
    def tag(self) -> str | None:
        """A name that is no tag, such as a species, gets a made-up tag that is the same in every replay."""
        if self.individual in (None, NOT_OURS):
            return None
        name = str(self.individual)
        return parse_tag(name) or hashlib.sha256(name.encode()).hexdigest()[:10].upper()

    def views(self, interval: float) -> Iterator[tuple[Path, bytes]]:
        for file in self.files:
            if file.suffix.lower() in VIDEOS:
                yield from ((file, to_jpeg(frame)) for _, frame in video_frames(file, interval))
            else:
                yield file, read_jpeg(file)


def read_jpeg(file: Path) -> bytes:
    if file.suffix.lower() in (".jpg", ".jpeg") and open_picture(file, at_least=64).format == "JPEG":
        return file.read_bytes()
    return to_jpeg(open_picture(file))


def write_script(paths: list[Path], order: Order | None = None) -> list[Act]:
    """Pictures with a time keep it. The others make one visit per bird and day, from noon (undated: today)."""
    listed = list(list_media([path for path in paths if path.suffix.lower() not in VIDEOS], order))
    videos = [file for file in walk(paths, VIDEOS) if file.suffix.lower() in VIDEOS]
    if not listed and not videos:
        raise RinglessError("there are no pictures or videos to replay")
    by_bird: dict[str | None, list[tuple[float, Path]]] = defaultdict(list)
    for item in listed:
        if not item.path.is_file():
            raise RinglessError(f"{item.path} does not exist")
        by_bird[item.individual].append((_start(item), item.path))
    acts = []
    for individual, items in by_bird.items():
        last = -float("inf")
        for start, file in sorted(items, key=lambda item: item[0]):
            if start - last > _SAME_VISIT_SECONDS:
                acts.append(Act(start, individual, []))
            acts[-1].files.append(file)
            last = start
    for file in videos:
        item = Listed(file, *read_name(file.stem))
        acts.append(Act(_start(item), item.individual, [file]))
    return sorted(acts, key=lambda act: act.start)


def _start(item: Listed) -> float:
    if item.moment and item.timed:
        return item.moment.timestamp()
    return datetime.combine(item.moment.date() if item.moment else date.today(), time(12)).timestamp()
