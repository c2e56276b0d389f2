"""A simulated microphone, which plays sound files at their own times and is the recorder's clock meanwhile."""

import json
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import soxr

from ringless_device.hardware.microphone import Block
from ringless_models.sound.files import pieces
from ringless_models.sound.origin import origin_of
from ringless_shared.records import Stamp

RATE = 48_000
"""What most USB microphones offer."""

_LIST = "tape.json"


def load_tape(folder: Path, files: list[Path], longitude: float) -> None:
    """Files with no time follow each other from the last midnight at the station. A time with no zone is UTC."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0) - timedelta(days=1, hours=longitude / 15)
    moments = [origin_of(file).moment or midnight for file in files]
    starts = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments]
    (folder / _LIST).write_text(json.dumps(sorted(zip(starts, map(str, files), strict=True))), encoding="utf-8")


class Tape:
    """The process ends with the tape."""

    def __init__(self, folder: Path) -> None:
        self._files = json.loads((folder / _LIST).read_text(encoding="utf-8"))
        self._boot, self._booted = uuid.uuid4().hex, self._files[0][0]
        self._utc = self._booted
        self._blocks = self._play()

    def _play(self) -> Iterator[tuple[float, np.ndarray]]:
        due = self._booted
        for start, file in self._files:
            due, resampler = max(due, start), None
            for piece in pieces(Path(file)):
                resampler = resampler or soxr.ResampleStream(piece.rate, RATE, 1)
                if len(samples := resampler.resample_chunk(piece.samples)):
                    yield due, samples
                    due += len(samples) / RATE
            if resampler and len(samples := resampler.resample_chunk(np.zeros(0, np.float32), last=True)):
                yield due, samples
                due += len(samples) / RATE

    def now(self) -> Stamp:
        return Stamp(utc=self._utc, boot=self._boot, monotonic=self._utc - self._booted, synchronised=True)

    def rest(self, seconds: float) -> None:
        """What plays meanwhile is missed, and the hours between files take no time."""
        until = self._utc + seconds
        while self._utc < until:
            self.read()

    def open(self) -> int:
        return RATE

    def read(self) -> Block:
        self._utc, samples = next(self._blocks, None) or sys.exit(0)
        block = Block(samples, self.now())
        self._utc += len(samples) / RATE
        return block

    def close(self) -> None:
        """There is nothing to let go of."""
