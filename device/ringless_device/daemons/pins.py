"""The status LED, the button and the low-battery input."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from gpiozero import LED, Button, GPIOZeroError

from ringless_device.daemons import health
from ringless_device.daemons.daemon import Pulse
from ringless_device.daemons.presence import present_tag
from ringless_device.hardware.clock import Clock, SystemClock
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import is_held
from ringless_shared.errors import RinglessError
from ringless_shared.settings.phone_access import PAGE_REQUEST
from ringless_shared.settings.station import SETTINGS_REFUSED, PinSettings, StationSettings

FLICKER, STEADY = 0, -1
WELL, NO_SERVER, OTHER = 1, 2, 7
_FLASHES = {"reader": 4, "camera": 5, "recorder": 6, "clock": 3}

_AWAKE_SECONDS = 1800
"""A light that flashed all season would disturb the birds, and show thieves the way."""

_TICK = 0.1
_HOLD_SECONDS, _LOW_SECONDS = 3, 30


def flashes(parts: dict[str, str | None], server: bool) -> int:
    faults = [part for part, fault in parts.items() if fault]
    otherwise = OTHER if faults else WELL if server else NO_SERVER
    return next((count for part, count in _FLASHES.items() if part in faults), otherwise)


def is_lit(pattern: int, seconds: float) -> bool:
    """Flashes come half a second apart, with two seconds of dark after each group."""
    if pattern in (FLICKER, STEADY):
        return pattern == STEADY or seconds % 0.2 < 0.1
    phase = seconds % (pattern / 2 + 2)
    return phase < pattern / 2 and phase % 0.5 < 0.2


def ask_to_power_off() -> None:
    """ringless-poweroff.path watches for this file, so that the daemon needs no privilege."""
    Path(os.environ.get("RUNTIME_DIRECTORY", "/run/ringless/sync"), "poweroff").touch()


class Pins:
    """With no settings, it is there to show that."""

    def __init__(
        self,
        settings: StationSettings | None,
        journal: Journal,
        power_off: Callable[[], None],
        page_request: Path = PAGE_REQUEST,
    ) -> None:
        self._page_request, self._was_pressed, self._had_server = page_request, False, False
        self._settings, self._journal, self._power_off = settings, journal, power_off
        self._pins = pins = settings.pins if settings else PinSettings()
        try:
            self._led = LED(pins.led) if pins.led else None
            self._button, self._battery = (Button(pin) if pin else None for pin in (pins.button, pins.low_battery))
        except GPIOZeroError as error:
            raise RinglessError(f"the GPIO pins cannot be used: {error}") from None
        self._pattern, self._checked = FLICKER, -float("inf")
        self._woken: float | None = None

    def step(self, clock: Clock) -> None:
        stamp = clock.now()
        now, pressed = stamp.monotonic, self._button and self._button.is_pressed
        low = self._battery and self._battery.is_pressed
        if self._woken is None:
            self._woken = self._released = self._charged = now
        if self._was_pressed and not pressed and now - self._released < _HOLD_SECONDS and self._settings:
            with suppress(FileNotFoundError):  # Only under systemd is there a folder for it.
                self._page_request.touch()
        self._was_pressed = bool(pressed)
        self._woken, self._released = (now, self._released) if pressed else (self._woken, now)
        self._charged = self._charged if low else now
        flat = now - self._charged >= _LOW_SECONDS
        leaving = now - self._released >= _HOLD_SECONDS or (flat and self._pins.low_battery_shuts_down)
        if leaving:
            self._power_off()
        if now - self._checked >= 1:
            self._checked, self._copying = now, is_held(self._journal.folder, "stick")
            self._journal.set_fault("battery", "the battery is low" if now - self._charged >= 3 else None)
            self._woken = now if self._copying else self._woken
            # The set-up page takes the Wi-Fi, so meanwhile the LED shows how things were before.
            if not is_held(self._journal.folder, "page"):
                self._had_server = bool(self._journal.note("server"))
            if now - self._woken < _AWAKE_SECONDS:
                self._pattern = self._diagnose()
        if self._led:
            awake = now - self._woken < _AWAKE_SECONDS
            steady = awake and (leaving or self._copying or present_tag(self._journal.last_read(), stamp))
            self._led.value = awake and is_lit(STEADY if steady else self._pattern, now)

    def close(self) -> None:
        for device in filter(None, (self._led, self._button, self._battery)):
            device.close()

    def _diagnose(self) -> int:
        if self._settings is None or Path(SETTINGS_REFUSED).exists():
            return FLICKER
        return flashes(health.parts(self._journal), self._settings.offline or self._had_server)


def run(settings: StationSettings | None, data: Path, pulse: Pulse) -> None:
    journal, clock = Journal(data), SystemClock(data)
    with closing(Pins(settings, journal, ask_to_power_off)) as pins:
        journal.set_fault("pins", None)
        while True:
            pins.step(clock)
            pulse()
            time.sleep(_TICK - (time.monotonic() + _TICK / 2) % _TICK)  # Half-way between the LED's changes.


def run_beside(settings: StationSettings, data: Path) -> None:
    """In a thread of the sync daemon, since one more process would not fit a 512 MB Pi."""

    def keep_running() -> None:
        while True:
            try:
                run(settings, data, lambda: None)
            except Exception as error:  # Syncing goes on.
                with suppress(sqlite3.Error):
                    Journal(data).set_fault("pins", str(error))
                time.sleep(60)

    threading.Thread(target=keep_running, daemon=True).start()
