"""The camera's seam, and the Raspberry Pi camera behind it."""

import logging
import random
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from ringless_device.hardware.clock import Clock
from ringless_models.vision.pictures import to_jpeg
from ringless_shared.errors import RinglessError
from ringless_shared.records import Stamp
from ringless_shared.settings.station import CameraSettings

log = logging.getLogger(__name__)

GLIMPSE = (128, 96)
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2
_FRAME_SECONDS = 2.0


class Camera(Protocol):
    def glimpse(self) -> np.ndarray:
        """A small grey view, cheap enough to watch for motion."""

    def capture(self) -> tuple[bytes, Stamp]:
        """A JPEG exposed after this call began, and when."""


def framed(pixels: np.ndarray, settings: CameraSettings) -> np.ndarray:
    """Turned clockwise, and cut to the region."""
    pixels = np.rot90(pixels, -settings.rotation // 90)
    left, top, width, height = np.round(np.array(settings.region) * (pixels.shape[1::-1] * 2)).astype(int)
    return pixels[top : top + height, left : left + width]


def full_field_mode(sensor: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    """The size of a sensor mode that covers the whole sensor: binned 2 × 2 if that leaves enough pixels, or else whole.

    Left to itself, picamera2 takes the mode nearest the picture's size. On Camera Modules 1 and 2, at 1080p, that is a
    crop from the middle.
    """
    binned = sensor[0] // 2, sensor[1] // 2
    return binned if binned[0] >= width and binned[1] >= height else sensor


def _encoded(pixels: np.ndarray) -> bytes:
    return to_jpeg(Image.fromarray(pixels), 90)


class PiCamera:
    """It keeps running between pictures, since starting takes longer than many birds stay."""

    def __init__(self, settings: CameraSettings, clock: Clock) -> None:
        try:
            from picamera2 import Picamera2
        except ImportError:
            raise RinglessError(
                "picamera2 is missing. Install python3-picamera2 with apt, "
                "and make the virtual environment with --system-site-packages."
            ) from None
        if not Picamera2.global_camera_info():
            raise RinglessError("no camera was found. Switch off and check both ends of its cable.")
        self._settings, self._clock = settings, clock
        self._camera = Picamera2()
        # Stills otherwise allow exposures of seconds, which blur a bird and hold up the next picture.
        controls = {"FrameDurationLimits": (33_333, 66_666)} | self._shutter() | self._focus()
        self._camera.configure(
            self._camera.create_still_configuration(
                # libcamera's BGR888 lies in memory as red, green, blue.
                main={"size": (settings.width, settings.height), "format": "BGR888"},
                lores={"size": GLIMPSE, "format": "YUV420"},
                sensor={
                    "output_size": full_field_mode(self._camera.sensor_resolution, settings.width, settings.height)
                },
                buffer_count=2,
                controls=controls | ({"AnalogueGain": settings.gain} if settings.gain else {}),
            )
        )
        self._camera.start()

    def _shutter(self) -> dict[str, float]:
        """Ferreira et al. vary it between pictures, so that a model does not learn one brightness."""
        chosen = self._settings.shutter_ms
        milliseconds = random.uniform(*chosen) if isinstance(chosen, tuple) else chosen
        return {"ExposureTime": round(1000 * milliseconds)} if milliseconds else {}

    def _focus(self) -> dict[str, float]:
        metres = self._settings.focus_metres
        if "LensPosition" in self._camera.camera_controls:
            return {"AfMode": _MANUAL_FOCUS, "LensPosition": 1 / metres} if metres else {"AfMode": _CONTINUOUS_FOCUS}
        if metres:
            log.warning("This camera has no focus motor. Turn its lens by hand.")
        return {}

    def _frame(self, stream: str, flush: bool) -> tuple[np.ndarray, Stamp]:
        try:
            with self._camera.captured_request(wait=_FRAME_SECONDS, flush=flush or None) as request:
                stamp = self._clock.now()
                return request.make_array(stream), stamp
        except TimeoutError:
            # This ends the daemon, and only a new process frees a hung camera.
            raise RinglessError("the camera stopped sending frames. If this goes on, check its cable.") from None

    def glimpse(self) -> np.ndarray:
        return framed(self._frame("lores", False)[0][: GLIMPSE[1], : GLIMPSE[0]], self._settings)

    def capture(self) -> tuple[bytes, Stamp]:
        pixels, stamp = self._frame("main", True)  # Without flush, the frame may be from before the bird landed.
        if isinstance(self._settings.shutter_ms, tuple):
            self._camera.set_controls(self._shutter())  # It takes some frames to act, so this is for the next picture.
        return _encoded(framed(pixels, self._settings)), stamp


class FileCamera:
    """A simulated camera that always sees one picture, and frames and encodes it as the real one would."""

    def __init__(self, file: Path, settings: CameraSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        with Image.open(file) as picture:
            self._pixels = np.asarray(picture.convert("RGB"))
            self._glimpse = np.asarray(picture.convert("L").resize(GLIMPSE))

    def glimpse(self) -> np.ndarray:
        return framed(self._glimpse, self._settings)

    def capture(self) -> tuple[bytes, Stamp]:
        stamp = self._clock.now()
        return _encoded(framed(self._pixels, self._settings)), stamp


def open_camera(settings: CameraSettings, clock: Clock) -> Camera:
    return FileCamera(Path(settings.simulated), settings, clock) if settings.simulated else PiCamera(settings, clock)
