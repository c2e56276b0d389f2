"""How the station is, for the heartbeat, the LED and `status`."""

import platform
import shutil
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import is_held
from ringless_shared.protocol.messages import Heartbeat, Listening, Refusal, SettingsState
from ringless_shared.protocol.orders import READS_SELF_TEST

SYS = Path("/sys/class")


def sysfs_number(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(path.read_bytes())
    return None


def celsius() -> float | None:
    thousandths = sysfs_number(SYS / "thermal/thermal_zone0/temp")
    return None if thousandths is None else thousandths / 1000


def under_voltage() -> bool | None:
    alarms = [sysfs_number(path) for path in SYS.glob("hwmon/*/in0_lcrit_alarm")]
    return any(alarms) if alarms else None


def _listening(journal: Journal) -> Listening | None:
    note = journal.note("listening")
    return Listening.model_validate_json(note) if note and "recorder" in _daemons(journal) else None


def _daemons(journal: Journal) -> list[str]:
    return (journal.note("daemons") or "").split()


def parts(journal: Journal) -> dict[str, str | None]:
    """What is wrong with each part that the station should have, or None."""
    faults, microphone, clock = journal.notes_under("fault"), _listening(journal), SystemClock(journal.folder)
    found: dict[str, str | None] = {}
    examined = is_held(journal.folder, "doctor")
    for name in _daemons(journal):
        running = examined or is_held(journal.folder, name)
        found[name] = faults.get(name) or (None if running else "its daemon is not running")
    if "reader" in found:
        found["reader"] = found["reader"] or faults.get("ports")
    if microphone:
        found["recorder"] = microphone.fault or found["recorder"]
    found["clock"] = (
        None
        if clock.source() or journal.note("simulated")
        else "the time is not known, and records are marked so until it is"
    )
    found["pins"] = faults.get("pins")
    found["card"] = faults.get("card")
    found["power"] = faults.get("battery") or ("the supply's voltage is too low" if under_voltage() else None)
    return found


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "kernel": platform.release(), READS_SELF_TEST: "2"}
    with suppress(OSError):
        found["system"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    # A Pi names its model in the device tree.
    found["board"] = platform.machine()
    with suppress(OSError):
        found["board"] = Path("/sys/firmware/devicetree/base/model").read_text(encoding="utf-8").strip("\0")
    for package in ("onnxruntime", "numpy", "picamera2"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def heartbeat(journal: Journal) -> Heartbeat:
    unsent, unrecognised = journal.backlog()
    refusal, days = journal.note("refusal"), journal.note("days_left")
    return Heartbeat(
        version=version("ringless"),
        running=journal.note("running"),
        received=journal.note("received"),
        refusal=Refusal.model_validate_json(refusal) if refusal else None,
        unsent=unsent,
        unrecognised=unrecognised,
        not_taken=int(journal.note("not_taken") or 0),
        reader=journal.note("reader") is not None,
        free_bytes=shutil.disk_usage(journal.folder).free,
        listening=_listening(journal),
        unscanned=journal.unscanned(),
        parts=parts(journal),
        dropped={what: int(count) for what, count in journal.notes_under("dropped").items()},
        days_left=float(days) if days else None,
        clock=SystemClock(journal.folder).source(),
        celsius=celsius(),
        under_voltage=under_voltage(),
        versions=_versions(),
        serial=int(journal.note("serial") or 0),
        steady=journal.note("steady"),
        resent=int(journal.note("resent") or 0),
        settings=SettingsState.model_validate_json(journal.note("settings") or "{}"),
    )
