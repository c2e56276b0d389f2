"""Drives PiCamera against stand-ins that have picamera2's real signatures, and prints the JPEG."""

import sys
from pathlib import Path
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest

NATIVE = """libcamera libcamera._libcamera pykms kms prctl videodev2 v4l2 simplejpeg piexif
pidng pidng.camdefs pidng.core OpenEXR Imath libarchive jsonschema"""
for native in NATIVE.split():
    sys.modules[native] = MagicMock(__all__=[])

import picamera2

from ringless_device.hardware.camera import GLIMPSE, PiCamera
from ringless_device.hardware.clock import SystemClock
from ringless_shared.errors import RinglessError
from ringless_shared.settings.station import CameraSettings

request = create_autospec(picamera2.CompletedRequest, instance=True)
streams = {"main": np.full((1080, 1920, 3), (200, 100, 0), np.uint8), "lores": np.zeros((144, 128), np.uint8)}
request.make_array.side_effect = streams.get
picamera2.Picamera2 = create_autospec(picamera2.Picamera2)
picamera2.Picamera2.global_camera_info.return_value = [{"Num": 0}]
device = picamera2.Picamera2.return_value
device.captured_request.return_value.__enter__.return_value = request

device.camera_controls = {"LensPosition": (0, 15, 1)}
device.sensor_resolution = (3280, 2464)


def controls():
    return device.create_still_configuration.call_args.kwargs["controls"]


clock = SystemClock(Path("/nonexistent"))
camera = PiCamera(CameraSettings(), clock)
assert camera.glimpse().shape == GLIMPSE[::-1]
jpeg, _ = camera.capture()
device.start.assert_called_once()
assert device.captured_request.call_args.kwargs["flush"]
assert set(controls()) == {"FrameDurationLimits", "AfMode"}

# The modes that Camera Modules 1, 2 and 3 have for the whole sensor.
for sensor, size, mode in [
    ((2592, 1944), (1920, 1080), (2592, 1944)),
    ((3280, 2464), (1920, 1080), (3280, 2464)),
    ((3280, 2464), (640, 480), (1640, 1232)),
    ((4608, 2592), (1920, 1080), (2304, 1296)),
]:
    device.sensor_resolution = sensor
    PiCamera(CameraSettings(width=size[0], height=size[1]), clock)
    assert device.create_still_configuration.call_args.kwargs["sensor"] == {"output_size": mode}

camera = PiCamera(CameraSettings(shutter_ms=(8, 10), focus_metres=0.25, rotation=270), clock)
assert camera.glimpse().shape == GLIMPSE
assert (controls()["AfMode"], controls()["LensPosition"]) == (0, 4)
for _ in range(3):
    camera.capture()
shutters = {call.args[0]["ExposureTime"] for call in device.set_controls.call_args_list}
assert len(shutters) > 1 and all(8000 <= shutter <= 10_000 for shutter in shutters)

device.captured_request.side_effect = TimeoutError
with pytest.raises(RinglessError, match="stopped sending frames"):
    camera.capture()
sys.stdout.buffer.write(jpeg)
