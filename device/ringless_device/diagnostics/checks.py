"""The doctor's checks that leave the hardware to the daemons, so that the station goes on collecting."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from ringless_device.daemons import health
from ringless_device.daemons.timekeeper import Timekeeper, rtc_time
from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.disk_space import days_left
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import is_held
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.settings.station import StationSettings

FEWEST_DAYS = 7
_HARDWARE = {"reader": "reader", "camera": "camera", "recorder": "microphone"}

type Check = Callable[[], str]
"""It returns what it found, or raises what to fix."""


class Finding(Frozen):
    part: str
    ok: bool
    text: str

    def __str__(self) -> str:
        return f"{'ok   ' if self.ok else 'FAULT'} {self.part}: {self.text}"


def finding(part: str, check: Check) -> Finding:
    try:
        return Finding(part=part, ok=True, text=check())
    except Exception as error:  # Whatever a driver raises, the other parts are still tried.
        return Finding(part=part, ok=False, text=str(error) or type(error).__name__)


class Checks:
    def __init__(self, settings: StationSettings, journal: Journal) -> None:
        self._settings, self._journal = settings, journal
        self._stopped = [name for name in settings.daemons if not is_held(journal.folder, name)]

    def findings(self) -> list[Finding]:
        """With what the daemons themselves report of the hardware and the server."""
        checks: dict[str, Check] = {"daemons": self.daemons}
        for daemon in self._settings.daemons:
            if daemon in _HARDWARE:
                checks[_HARDWARE[daemon]] = partial(self._reported, daemon)
        checks |= {"server": self._server, "clock": self.clock, "card": self.card}
        checks |= {"power": self.power, "bundle": self.bundle}
        return [finding(part, check) for part, check in checks.items()]

    def _reported(self, daemon: str) -> str:
        if fault := health.parts(self._journal).get(daemon):
            raise RinglessError(fault)
        return "its daemon reports no fault"

    def _server(self) -> str:
        if self._settings.offline:
            return "not needed, since the station is offline"
        if self._journal.note("server"):
            return "it answers"
        if self._settings.wifi:
            return (
                "not tried, since the Wi-Fi is lent to this page. One flash of the LED afterwards means that it answers"
            )
        raise RinglessError("it does not answer. Check the network, or with none set offline = true.")

    def daemons(self) -> str:
        faults = self._journal.notes_under("fault")
        if stopped := [f"{name} ({faults[name]})" if name in faults else name for name in self._stopped]:
            raise RinglessError(f"not running: {', '.join(stopped)}. See `journalctl -u 'ringless*'`.")
        if "pins" in faults:
            raise RinglessError(f"{faults['pins']}. Check [pins] in the settings.")
        return "all running"

    def clock(self) -> str:
        clock = SystemClock(self._journal.folder)
        Timekeeper(self._journal, clock).check_sources()
        source, has_rtc = clock.source(), rtc_time(clock) is not None
        if source is None or (self._settings.offline and not has_rtc):
            raise RinglessError(
                "no source of time that outlasts a power cut. Fit an RTC with a good battery, "
                "and set it from a phone or by starting once near the server."
            )
        advice = "" if has_rtc else ". With no RTC, it is lost at each power cut until the network is back"
        return f"{datetime.fromtimestamp(clock.now().utc, UTC):%F %T} UTC, from {source}{advice}"

    def card(self) -> str:
        days = days_left(self._settings, self._journal)
        if days < FEWEST_DAYS:
            raise RinglessError(f"space for only {days:.1f} days. Collect its data, or use a larger card.")
        return f"space for about {days:.0f} days with nothing delivered"

    def power(self) -> str:
        if fault := health.parts(self._journal)["power"]:
            raise RinglessError(f"{fault}. Check the battery, and use a shorter, thicker cable.")
        warmth = "" if (celsius := health.celsius()) is None else f", {celsius:.0f} °C"
        return f"{'not measured on this board' if health.under_voltage() is None else 'steady'}{warmth}"

    def bundle(self) -> str:
        if refusal := health.heartbeat(self._journal).refusal:
            raise RinglessError(f"bundle {refusal.bundle} was refused: {refusal.reason}")
        name = self._journal.note("running")
        return f"{name} runs" if name else "none yet; the station collects without one"
