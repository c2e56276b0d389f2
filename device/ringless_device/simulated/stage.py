"""The simulated world that a replay acts out and the daemons sense. It is their clock and their camera.

The clock moves only when the replay moves it, and the replay waits for the daemons before it does.
So time runs as fast as the machine allows, and a busy machine changes nothing that gets recorded.
"""

import io
import time
import uuid
from pathlib import Path

import numpy as np
from PIL import Image

from ringless_device.hardware.camera import GLIMPSE
from ringless_shared.records import Stamp

_UTC, _BOOTED, _CUE, _ANSWERED, _VIEW = range(5)


def nap(waited: int) -> None:
    """Short while an answer is likely soon, then long enough to leave the processor idle."""
    time.sleep(0.0005 if waited < 40 else 0.005 if waited < 100 else 0.05)


class Stage:
    """Processes share its numbers through a mapped file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = (folder / "port").read_text(encoding="utf-8")
        self._numbers = np.memmap(folder / "clock", np.float64, "r+", shape=5)
        self._boot = (folder / "boot").read_text(encoding="utf-8")
        self._cue = self._numbers[_CUE]
        self._glimpsed = -1.0

    @classmethod
    def create(cls, folder: Path, utc: float, view: bytes, port: str) -> "Stage":
        (folder / "clock").write_bytes(np.array([utc, utc, 1, 0, 0], np.float64).tobytes())
        (folder / "boot").write_text(uuid.uuid4().hex, encoding="utf-8")
        (folder / "port").write_text(port, encoding="utf-8")
        stage = cls(folder)
        stage.show(view)
        return stage

    # What the replay does.

    def set_time(self, utc: float) -> None:
        self._numbers[_UTC] = utc

    def show(self, jpeg: bytes) -> None:
        (self.folder / "next.jpg").write_bytes(jpeg)
        (self.folder / "next.jpg").replace(self.folder / "view.jpg")
        self._numbers[_VIEW] += 1

    def cue(self) -> None:
        """Let the camera daemon have one turn."""
        self._numbers[_CUE] += 1

    def camera_is_waiting(self) -> bool:
        return bool(self._numbers[_ANSWERED] == self._numbers[_CUE])

    # What the daemons do.

    def now(self) -> Stamp:
        utc = float(self._numbers[_UTC])
        return Stamp(utc=utc, boot=self._boot, monotonic=utc - self._numbers[_BOOTED], synchronised=True)

    def rest(self, seconds: float) -> None:
        self._numbers[_ANSWERED] = self._cue
        waited = 0
        while self._numbers[_CUE] == self._cue:
            nap(waited := waited + 1)
        self._cue = self._numbers[_CUE]

    def glimpse(self) -> np.ndarray:
        if self._glimpsed != self._numbers[_VIEW]:
            self._glimpsed = self._numbers[_VIEW]
            with Image.open(io.BytesIO(self.capture()[0])) as view:
                view.draft("L", GLIMPSE)
                self._glimpse = np.asarray(view.convert("L").resize(GLIMPSE, Image.Resampling.BOX))
        return self._glimpse

    def capture(self) -> tuple[bytes, Stamp]:
        return (self.folder / "view.jpg").read_bytes(), self.now()
