"""Reading a video's frames. It is apart from pictures so that a station need not load FFmpeg."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from ringless_shared.errors import RinglessError

log = logging.getLogger(__name__)


def _decoded(video: InputContainer) -> Iterator[av.VideoFrame]:
    """A flat battery leaves a torn last packet."""
    for packet in video.demux(video=0):
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def video_frames(path: Path, every: float = 0) -> Iterator[tuple[float, Image.Image]]:
    """Upright frames with square pixels, at least `every` seconds apart, each with its time from the start."""
    first, time, due = None, 0.0, 0.0
    try:
        # A file object, because FFmpeg reads a name with a colon in it as a URL.
        with path.open("rb") as file, av.open(file, "r") as video:
            stream = video.streams.video[0]
            stretch = min(4, stream.sample_aspect_ratio or 1)
            for index, frame in enumerate(_decoded(video)):
                time = frame.time if frame.time is not None else index / float(stream.guessed_rate or 25)
                first = time if first is None else first
                if time - first >= due - 1e-6:
                    due = time - first + every
                    picture = frame.to_image(width=max(1, round(frame.width * stretch)))
                    yield (time - first, picture.rotate(frame.rotation, expand=True) if frame.rotation else picture)
            stated = float((stream.duration or 0) * (stream.time_base or 0)) - 1 / float(stream.average_rate or 1)
    except (av.FFmpegError, IndexError) as error:
        if _lacks_index(path):
            raise RinglessError(
                f"{path} was cut short before its index was written, as when a battery runs out. "
                "A repair tool such as untrunc may save it."
            ) from None
        raise RinglessError(f"{path} is damaged or not a video ({error})") from None
    if first is None:
        raise RinglessError(f"{path} is damaged, and has no frame that can be read")
    if time - first < stated - 1:
        log.warning("%s was cut short: %.0f of its %.0f seconds could be read.", path, time - first, stated)


def _lacks_index(path: Path) -> bool:
    """An MP4 or MOV is a row of boxes, and the one called moov says where the frames are."""
    names: list[bytes] = []
    with path.open("rb") as file:
        while len(names) < 100 and len(header := file.read(8)) == 8:
            names.append(header[4:])
            size = int.from_bytes(header[:4])
            if (rest := int.from_bytes(file.read(8)) - 16 if size == 1 else size - 8) < 0 or rest > 1 << 40:
                break
            file.seek(rest, 1)
    return names[:1] == [b"ftyp"] and b"moov" not in names
