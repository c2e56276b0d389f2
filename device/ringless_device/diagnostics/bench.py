"""`ringless-station bench`: what a bundle costs on this machine."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ringless_device.hardware.memory import memory_use
from ringless_device.updates.trial import picture_seconds, sound_seconds
from ringless_models import selftest
from ringless_models.sound.listener import Listener
from ringless_models.vision.pictures import picture_size, to_jpeg
from ringless_models.vision.recogniser import Recogniser

_SECONDS, _MOST_RUNS = 5, 25


def _usual(measure: Callable[[], float]) -> float:
    until, runs = time.monotonic() + _SECONDS, [measure()]
    while len(runs) < _MOST_RUNS and time.monotonic() < until:
        runs.append(measure())
    return statistics.median(runs)


def bench(folder: Path, picture: Path | None) -> Iterator[str]:
    """In processor time on one core. With no `picture`, a made-up one of 1080p is used."""
    recogniser, listener = Recogniser(folder), Listener(folder)
    yield f"Bundle {recogniser.name}, on one core of this machine:"
    if recogniser.finder or recogniser.sight:
        with tempfile.TemporaryDirectory() as scratch:
            if picture is None:
                (picture := Path(scratch, "probe.jpg")).write_bytes(
                    to_jpeg(selftest.probe_picture(selftest.USUAL_PROBE, (1920, 1080)), 90)
                )
            seconds = _usual(lambda: picture_seconds(recogniser, picture))
            size = "{} × {}".format(*picture_size(picture))
        yield f"  a picture of {size} with one bird: {1000 * seconds:.0f} ms, {seconds / 2:.1%} of the 2 s beat"
    if listener.detector or listener.voices:
        seconds = _usual(lambda: sound_seconds(listener))
        yield f"  a minute of sound with one call: {seconds:.2f} s, so {12 * seconds:.1f} minutes for 12 hours"
    if memory := memory_use():
        yield f"  memory at its peak: {memory.peak / 1e6:.0f} MB"
