"""`ringless-station doctor`: try each part, and say what to fix."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from PIL import Image

from ringless_device.daemons.reader import Reader, wait_for_any
from ringless_device.daemons.timekeeper import Timekeeper
from ringless_device.diagnostics.checks import Check, Checks, Finding, finding
from ringless_device.hardware.camera import open_camera
from ringless_device.hardware.clock import SystemClock
from ringless_device.hardware.microphone import DEAD_LEVEL, MicrophoneFault, SoundCard
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import hold
from ringless_device.updates import trial
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import messages
from ringless_shared.protocol.link import Link
from ringless_shared.settings.station import ReaderSettings, StationSettings

_RFIDLOG_SET_UP = (
    " An RFIDLOG sends no tags over its cable until that has been switched on once; see docs/field-guide.md."
)


class Doctor:
    """It waits `seconds` for a tag or the server."""

    def __init__(self, settings: StationSettings, journal: Journal, seconds: float, say: Callable[[str], None]) -> None:
        self._settings, self._journal, self._seconds, self._say = settings, journal, seconds, say
        self._clock = SystemClock(journal.folder)
        self._keeper = Timekeeper(journal, self._clock)

    def examine(self) -> list[Finding]:
        """The daemons let go of the hardware meanwhile, so a test tag is not recorded."""
        checks, findings = Checks(self._settings, self._journal), []
        with hold(self._journal.folder, "doctor"):
            for part, check in self._steps(checks):
                findings.append(finding(part, check))
                self._say(str(findings[-1]))
        return findings

    def _steps(self, checks: Checks) -> Iterator[tuple[str, Check]]:
        daemons = self._settings.daemons
        yield "daemons", checks.daemons
        if "reader" in daemons:
            for reader in self._settings.reader:
                yield f"reader {reader.name or ''}".strip(), partial(self._tag, reader)
        if "camera" in daemons:
            yield "camera", self._picture
        if "recorder" in daemons:
            yield "microphone", self._sound
        yield "broker", self._broker
        yield "clock", checks.clock
        yield "card", partial(self._card, checks)
        yield "power", checks.power
        yield "bundle", partial(self._bundle, checks)

    def _take_over(self, daemon: str) -> None:
        with hold(self._journal.folder, daemon, 90):
            pass

    def _tag(self, settings: ReaderSettings) -> str:
        self._take_over("reader")
        with closing(Reader(settings, self._clock)) as reader:
            reads, deadline = reader.reads(), time.monotonic() + self._seconds
            if reader.port is None:
                raise RinglessError(f"{reader.fault}. Check the reader's cable, and port in the settings.")
            self._say(f"      Hold a tag on the antenna within {self._seconds:g} s.")
            while not reads and time.monotonic() < deadline:
                wait_for_any([reader])
                reads = reader.reads()
        if not reads:
            advice = _RFIDLOG_SET_UP if settings.model == "rfidlog" else ""
            raise RinglessError(
                reader.fault or f"no tag was read. Check the antenna, and model and baud in the settings.{advice}"
            )
        return f"read {reads[0].tag}"

    def _picture(self) -> str:
        self._take_over("camera")
        camera = open_camera(self._settings.camera, self._clock)
        for _ in range(15):  # Exposure and focus need some frames to settle.
            camera.glimpse()
        jpeg, file = camera.capture()[0], self._journal.folder / "doctor.jpg"
        durable.write(file, jpeg)
        grey = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"))
        if not 10 < grey.mean() < 245:
            raise RinglessError(f"{file} is all but black or white. Check the lens cap, the light and shutter_ms.")
        return f"took {grey.shape[1]} × {grey.shape[0]}; look at {file} for the framing and focus"

    def _sound(self) -> str:
        self._take_over("recorder")
        with closing(SoundCard(self._settings.microphone, self._clock)) as microphone:
            try:
                rate = microphone.open()
                samples = np.concatenate([microphone.read().samples for _ in range(6)])[-rate:]
            except MicrophoneFault as fault:
                raise RinglessError(f"{fault}. Plug it in again, and check device in the settings.") from None
        if np.ptp(samples) <= DEAD_LEVEL:
            raise RinglessError("it gives dead silence. Check its plug, and its mute switch or gain.")
        return f"a second at {rate} Hz, at {20 * np.log10(samples.std()):.0f} dB of full scale"

    def _broker(self) -> str:
        if self._settings.offline:
            return "not needed, since the station is offline"
        name, access = self._settings.name, self._settings.broker
        link, deadline = Link(access, messages.down(name, "time")), time.monotonic() + self._seconds
        with closing(link):
            while time.monotonic() < deadline:
                link.send(messages.up(name, "time"), messages.Time(asked=time.monotonic()))
                for _, payload in link.poll(0.5):
                    self._keeper.hear(messages.Time.model_validate_json(payload))
                    return "the server answers"
            if link.ready:
                raise RinglessError("the broker answers and the server does not. Start `ringless serve`.")
        raise RinglessError(
            f"{link.problem}. Check the Wi-Fi, that `ringless serve` runs at {' or '.join(access.hosts)}, and that its "
            f"firewall lets port {access.port} in. With no network here, set offline = true."
        )

    def _card(self, checks: Checks) -> str:
        durable.write(probe := self._journal.folder / "doctor.probe", bytes(1 << 20))
        probe.unlink()
        return checks.card()

    def _bundle(self, checks: Checks) -> str:
        state = checks.bundle()
        if name := self._journal.note("running"):
            trial.load(self._settings, self._journal, name, new=False)
        return state
