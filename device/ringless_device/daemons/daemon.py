"""What every daemon does besides its work: feed the watchdog, report its faults, back off, and yield to the doctor."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import hold, is_held
from ringless_shared.errors import RinglessError
from ringless_shared.systemd import notify

log = logging.getLogger(__name__)

Pulse = Callable[[], None]
"""A daemon calls it whenever it has got something done, or has found nothing to do."""

NOT_NEEDED = 78
"""The exit code of a daemon that the station's roles do not call for. systemd does not restart it."""

HOLDS_HARDWARE = ("reader", "camera", "recorder")
_SAVES_ON_THE_WAY_OUT = ("reader", "recorder")
_HEALTHY_SECONDS, _LONGEST_DELAY = 120, 60


class _StartAfresh(BaseException):
    pass


def patient_wait(worked: float) -> float:
    """How long to wait for more work, given the monotonic time of the last. Each waking costs battery."""
    return 0.1 if time.monotonic() - worked < 5 else 1


def next_delay(delay: float, ran_for: float) -> float:
    """Doubled after each short run. systemd's own back-off is never reset after a long one."""
    return 0 if ran_for >= _HEALTHY_SECONDS else min(_LONGEST_DELAY, max(1, 2 * delay))


def _back_off(name: str, journal: Journal) -> None:
    boot, delay = SystemClock(journal.folder).boot, 0.0
    last_boot, started, last_delay = (journal.note(f"started:{name}") or "- 0 0").split()
    if last_boot == boot:
        delay = next_delay(float(last_delay), time.monotonic() - float(started))
    journal.set_notes(**{f"started:{name}": f"{boot} {time.monotonic() + delay} {delay}"})
    time.sleep(delay)


def _pulse_of(name: str, journal: Journal, outdated: Callable[[], bool]) -> Pulse:
    last: float | None = None
    stopped: list[object] = []
    if name in _SAVES_ON_THE_WAY_OUT:
        # Raised in the handler itself, the exit could be swallowed by a C library's callback, and spoil its file.
        signal.signal(signal.SIGTERM, lambda *given: stopped.append(given))

    def pulse() -> None:
        nonlocal last
        if stopped:
            sys.exit(0)
        if last is None:
            notify("READY=1")
            journal.set_fault(name, None)
        if last is None or time.monotonic() - last >= 1:
            last = time.monotonic()
            notify("WATCHDOG=1")
            if outdated() or (name in HOLDS_HARDWARE and is_held(journal.folder, "doctor")):
                raise _StartAfresh
        if journal.replaced and name not in HOLDS_HARDWARE:
            raise _StartAfresh

    return pulse


def run_daemon(
    name: str, journal: Journal, work: Callable[[Pulse], None], outdated: Callable[[], bool] = lambda: False
) -> NoReturn:
    """It starts afresh when its settings are `outdated`.

    It leaves without Python's tidying up, in which a hung camera would hang again.
    """
    while name in HOLDS_HARDWARE and is_held(journal.folder, "doctor"):
        notify("WATCHDOG=1\nEXTEND_TIMEOUT_USEC=60000000")
        time.sleep(0.3)
    # Only the end of the process lets go of the lock, and of the hardware with it.
    _lock = hold(journal.folder, name)
    try:
        if "NOTIFY_SOCKET" in os.environ:
            _back_off(name, journal)
        work(_pulse_of(name, journal, outdated))
    except _StartAfresh:
        journal.set_notes(**{f"started:{name}": None})
        os.closerange(3, 4096)
        os.execv(sys.executable, sys.orig_argv)
    except Exception as error:
        try:
            log.error("%s", error, exc_info=not isinstance(error, RinglessError))
            journal.set_fault(name, str(error) or type(error).__name__)
        finally:
            os._exit(1)
    os._exit(0)
