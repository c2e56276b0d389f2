"""A copy of a video with each bird's box and identity drawn in."""

import hashlib
from bisect import bisect_right
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from PIL import ImageDraw, ImageFont

from ringless_models.vision.videos import video_frames
from ringless_shared.io import durable
from ringless_shared.records import Box

_TICK = Fraction(1, 90_000)


class Mark(NamedTuple):
    box: Box
    text: str


def write_annotated(video: Path, folder: Path, marks: list[tuple[float, list[Mark]]]) -> None:
    """`marks` hold from their time until the next. The copy has no sound."""
    times = [time for time, _ in marks]
    # Cameras reuse file names, so the copy's name also says which folder its video is from.
    origin = hashlib.sha256(bytes(video.resolve())).hexdigest()[:6]
    with (
        durable.drafting(folder / f"{video.stem}-annotated-{origin}.mp4") as file,
        av.open(file, "w", format="mp4") as copy,
    ):
        stream, last = copy.add_stream("libx264", rate=30, options={"preset": "veryfast"}), -1
        stream.time_base = stream.codec_context.time_base = _TICK
        for time, picture in video_frames(video):
            if last < 0:
                stream.codec_context.width, stream.codec_context.height = (
                    picture.width // 2 * 2,
                    picture.height // 2 * 2,
                )
                font = ImageFont.load_default(max(14, picture.height // 28))
            pen = ImageDraw.Draw(picture)
            for box, text in marks[bisect_right(times, time) - 1][1]:
                pen.rectangle(box, outline="yellow", width=3)
                pen.text((box[0] + 6, box[1] + 4), text, "yellow", font, stroke_width=2, stroke_fill="black")
            frame = av.VideoFrame.from_image(picture)
            last = max(last + 1, round(time / _TICK))
            frame.pts, frame.time_base = last, _TICK
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode())
