"""Loading a bundle on a station, and trying it: the right answers, in time, within the memory."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from ringless_device.hardware.memory import memory_use
from ringless_device.storage.journal import Journal
from ringless_device.updates.updater import bundle_folder, stored_order
from ringless_models import selftest
from ringless_models.sound.clip import Clip
from ringless_models.sound.listener import Listener
from ringless_models.sound.scanner import Scanner
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.settings.files import Limits
from ringless_shared.settings.station import StationSettings

_OWN_PICTURES = 3


@dataclass(frozen=True)
class Loaded:
    """Only the models that the station's roles call for."""

    name: str
    recogniser: Recogniser | None
    listener: Listener | None
    limits: Limits


def _seconds(work: Callable[[], object]) -> float:
    """Of this thread's processor time, so that a busy station refuses nothing that an idle one would take."""
    began = time.thread_time()
    work()
    return time.thread_time() - began


def picture_seconds(recogniser: Recogniser, picture: Path | Image.Image) -> float:
    """As for a picture with one bird in it. A file is decoded too."""

    def work() -> None:
        opened = open_picture(picture) if isinstance(picture, Path) else picture
        if recogniser.finder:
            recogniser.find(opened)
        if recogniser.sight:
            recogniser.identify(opened.crop([side // 3 * third for third in (1, 2) for side in opened.size]), True)  # type: ignore[arg-type]

    return _seconds(work)


def sound_seconds(listener: Listener) -> float:
    """For a minute with one call in it."""

    def whistle(spec: SoundInput, calls: int) -> Clip:
        sound = selftest.probe_sound(selftest.USUAL_PROBE, spec.rate, (spec.low, spec.high), calls * spec.call_seconds)
        return Clip(sound, spec.rate)

    spent = 0.0
    if listener.detector:
        clip = whistle(listener.detector.spec.input, 4)
        spent += _seconds(partial(Scanner(listener.detector, clip.rate).hear, clip.samples, True)) * 60 / clip.seconds
    for kind, voice in list(listener.voices.items())[:1]:
        spent += _seconds(partial(listener.identify, whistle(voice.spec.input, 2), kind))
    return spent


def _try(loaded: Loaded, settings: StationSettings, journal: Journal) -> None:
    limits = loaded.limits
    if recogniser := loaded.recogniser:
        size = settings.camera.width, settings.camera.height
        seconds = picture_seconds(recogniser, selftest.probe_picture(selftest.USUAL_PROBE, size))
        for record in journal.latest_pictures(_OWN_PICTURES):
            with suppress(RinglessError):
                seconds = min(seconds, picture_seconds(recogniser, journal.path_of(record)))
        if seconds > limits.picture_seconds:
            raise RinglessError(f"a picture takes {seconds:.2g} s here, and the limit is {limits.picture_seconds:g}")
    if loaded.listener and (seconds := sound_seconds(loaded.listener)) > limits.sound_seconds_per_minute:
        raise RinglessError(
            f"a minute of sound takes {seconds:.2g} s here, and the limit is {limits.sound_seconds_per_minute:g}"
        )


def load(settings: StationSettings, journal: Journal, name: str, new: bool) -> Loaded:
    """Raises whatever is wrong with it. One that is not `new` here is spared the limits."""
    folder, before = bundle_folder(journal, name), memory_use()
    order = stored_order(folder, settings)
    recogniser = Recogniser(folder, settings.public_key) if "camera" in settings.daemons else None
    listener = Listener(folder, settings.public_key) if "listening" in settings.roles else None
    loaded = Loaded(name, recogniser, listener, order.limits if order else Limits())
    if failing := selftest.failing_models(order.selftest if order else None, recogniser, listener):
        raise RinglessError(f"in its self-test, the {failing[0]} gave other answers here than on the server")
    if new:
        _try(loaded, settings, journal)
    if new and before and (after := memory_use()):
        taken = (after.peak if after.peak > before.peak else after.now) - before.now
        allowed = loaded.limits.memory_share * after.installed
        if taken > allowed:
            raise RinglessError(f"it takes {taken / 1e6:.0f} MB here, and the limit is {allowed / 1e6:.0f}")
    return loaded
