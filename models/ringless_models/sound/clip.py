"""A stretch of sound in memory. A station needs only this, and is spared FFmpeg's memory."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
import soxr

from ringless_shared.errors import RinglessError

_MP3_RATES = (8000, 12_000, 16_000, 24_000, 32_000, 48_000)


@dataclass(frozen=True)
class Clip:
    """Mono sound. Its call lies between `start` and `end` seconds, and the rest shows the noise."""

    samples: np.ndarray
    rate: int
    start: float = 0
    end: float | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def measured(self) -> dict[object, np.ndarray]:
        """A place for what the detector has worked out of it, and the voice model needs again."""
        return {}

    def at(self, rate: int) -> np.ndarray:
        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)

    def frames(self, frame_seconds: float, count: int) -> slice:
        """Which of the clip's `count` frames hold its call. There is always one."""
        first = min(int(self.start / frame_seconds), count - 1)
        return slice(first, None if self.end is None else max(first + 1, round(self.end / frame_seconds)))

    def cut(self, start: float, end: float) -> "Clip":
        return Clip(self.samples[max(0, round(start * self.rate)) : round(end * self.rate)], self.rate)

    def encoded(self, format: str = "FLAC") -> bytes:
        file = io.BytesIO()
        soundfile.write(file, self.samples.clip(-1, 1), self.rate, format=format)
        return file.getvalue()

    def to_hear(self) -> bytes:
        """An MP3, as loud as it can be."""
        rate = next((rate for rate in _MP3_RATES if rate >= self.rate), _MP3_RATES[-1])
        samples = self.at(rate)
        return Clip(samples * (0.9 / max(float(np.abs(samples).max()), 1e-9)), rate).encoded("MP3")

    @classmethod
    def of_own(cls, path: Path) -> "Clip":
        """From a whole mono FLAC file that `encoded` made."""
        try:
            return cls(*soundfile.read(path, dtype="float32"))
        except soundfile.SoundFileError as error:
            raise RinglessError(f"{path} is missing or damaged ({error})") from None
