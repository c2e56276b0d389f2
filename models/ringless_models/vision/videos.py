"""Reading a video's frames. It is apart from pictures so that a station need not load FFmpeg."""

from collections.abc import Iterator
from pathlib import Path

import av
from PIL import Image

from ringless_shared.errors import RinglessError


def video_frames(path: Path, every: float = 0) -> Iterator[tuple[float, Image.Image]]:
    """Upright frames at least `every` seconds apart, each with its time from the start."""
    try:
        # A file object, because FFmpeg reads a name with a colon in it as a URL.
        with path.open("rb") as file, av.open(file, "r") as video:
            stream = video.streams.video[0]
            first, due = None, 0.0
            for index, frame in enumerate(video.decode(stream)):
                time = frame.time if frame.time is not None else index / float(stream.guessed_rate or 25)
                first = time if first is None else first
                if time - first >= due - 1e-6:
                    due = time - first + every
                    picture = frame.to_image()
                    yield (time - first, picture.rotate(frame.rotation, expand=True) if frame.rotation else picture)
    except (av.FFmpegError, IndexError) as error:
        raise RinglessError(f"{path} is damaged or not a video ({error})") from None
