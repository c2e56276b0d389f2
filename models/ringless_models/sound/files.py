"""Reading sound files in pieces, whatever recorder wrote them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from ringless_models.sound.channels import channel_weights
from ringless_models.sound.clip import Clip
from ringless_models.sound.riff import read_riff
from ringless_shared.errors import RinglessError

MAX_CLIP_SECONDS = 600
_PIECE = 1 << 16
_PIECES_TO_JUDGE_CHANNELS = 40
_LEAST_DAMAGE_SECONDS, _LONGEST_DAMAGE_SECONDS = 0.03, 60
# FFmpeg would follow a playlist that is named like a recording.
_OPTIONS = {"format_whitelist": "wav,w64,flac,mp3,ogg,aiff,aac,m4a"}
# Its usual packets of WAV are so small that handling them costs more than decoding them.
_OPTIONS |= {"max_size": str(_PIECE), "max_probe_packets": "1"}


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """A flat battery leaves a torn last packet. Damage further in becomes silence, so that later times stay right."""
    due: float | None = None
    for packet in container.demux(audio=0):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        for frame in frames:
            missing = 0 if frame.time is None or due is None else frame.time - due
            if _LEAST_DAMAGE_SECONDS < missing < _LONGEST_DAMAGE_SECONDS:
                silence = av.AudioFrame(frame.format.name, frame.layout.name, round(missing * frame.rate))
                silence.rate = frame.rate
                for plane in silence.planes:
                    plane.update(bytes(plane.buffer_size))
                yield silence
            due = ((due or 0) if frame.time is None else frame.time) + frame.samples / frame.rate
            frame.pts = None
            yield frame


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A recorder whose battery went flat may not have brought the length in the header up to date.
        options = _OPTIONS | {"ignore_length": str(int(read_riff(path).outruns_header))}
        # A file object, because FFmpeg reads a name with a colon in it as a URL.
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            yield container
    except FileNotFoundError:
        raise RinglessError(f"{path} does not exist") from None
    except (av.FFmpegError, OSError, IndexError, ValueError) as error:
        raise RinglessError(f"{path} is damaged or not sound ({getattr(error, 'strerror', error)})") from None


def pieces(path: Path) -> Iterator[Clip]:
    """A file's sound in order, a second or so at a time, with its channels mixed. There is at least one piece."""
    with _opened(path) as container:
        parts = ((frame.to_ndarray().reshape(frame.samples, -1), frame.rate) for frame in _gathered(container))
        if not (first := list(islice(parts, 1))):
            raise RinglessError(f"{path} holds no sound")
        first += islice(parts, _PIECES_TO_JUDGE_CHANNELS if first[0][0].shape[1] > 1 else 0)
        weights = channel_weights(np.concatenate([channels for channels, _ in first]))
        for channels, rate in chain(first, parts):
            mono = channels.dot(weights)
            yield Clip(mono if np.isfinite(mono.sum()) else np.nan_to_num(mono, posinf=0, neginf=0), rate)


def _gathered(container: InputContainer) -> Iterator[av.AudioFrame]:
    gather = av.AudioResampler("flt", frame_size=_PIECE)
    for frame in _frames(container):
        yield from gather.resample(frame)
    yield from gather.resample(None)


def read_clip(path: Path, start: float = 0, end: float | None = None) -> Clip:
    """A whole file, which may last ten minutes. `start` and `end` say where its call is."""
    parts, seconds = [], 0.0
    for piece in pieces(path):
        parts.append(piece.samples)
        if (seconds := seconds + piece.seconds) > MAX_CLIP_SECONDS:
            raise RinglessError(f"{path} lasts over {MAX_CLIP_SECONDS // 60} minutes, so it is not one call")
    return Clip(np.concatenate(parts), piece.rate, start, end)


def stretches(path: Path, seconds: float) -> Iterator[tuple[float, Clip]]:
    """A file of any length as clips of about `seconds`, each with its start. A short end joins the clip before it."""
    held, start = np.zeros(0, np.float32), 0
    parts: list[np.ndarray] = []
    for piece in pieces(path):
        parts.append(piece.samples)
        length = max(1, round(seconds * piece.rate))
        if len(held) + sum(map(len, parts)) >= 1.5 * length:
            held, parts = np.concatenate([held, *parts]), []
            while len(held) >= 1.5 * length:
                yield start / piece.rate, Clip(held[:length], piece.rate)
                held, start = held[length:], start + length
    yield start / piece.rate, Clip(np.concatenate([held, *parts]), piece.rate)


def excerpts(path: Path, spans: Sequence[tuple[float, float]], margin: float) -> list[Clip]:
    """A clip of each call, with `margin` seconds round it. The file is read once, and only as far as need be."""
    parts: list[list[np.ndarray]] = [[np.zeros(0, np.float32)] for _ in spans]
    now, last = 0.0, max(end for _, end in spans) + margin
    for piece in pieces(path):
        for own, (start, end) in zip(parts, spans, strict=True):
            if start - margin < now + piece.seconds and end + margin > now:
                own.append(piece.cut(start - margin - now, end + margin - now).samples)
        if (now := now + piece.seconds) >= last:
            break
    return [
        Clip(np.concatenate(own), piece.rate, min(start, margin), min(start, margin) + end - start)
        for own, (start, end) in zip(parts, spans, strict=True)
    ]
