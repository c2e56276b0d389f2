"""A stretch of sound in memory. A station needs only this, and is spared FFmpeg's memory."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from ringless_shared.errors import RinglessError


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

    def at(self, rate: int) -> np.ndarray:
        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)

    def cut(self, start: float, end: float) -> "Clip":
        return Clip(self.samples[max(0, round(start * self.rate)) : round(end * self.rate)], self.rate)

    def encoded(self, format: str = "FLAC") -> bytes:
        file = io.BytesIO()
        soundfile.write(file, self.samples.clip(-1, 1), self.rate, format=format)
        return file.getvalue()

    @classmethod
    def of_own(cls, path: Path) -> "Clip":
        """From a whole mono FLAC file that `encoded` made."""
        try:
            return cls(*soundfile.read(path, dtype="float32"))
        except soundfile.SoundFileError as error:
            raise RinglessError(f"{path} is missing or damaged ({error})") from None
