"""One text file that describes a station, for its owner to send to someone who can help. It holds no secrets."""

import re
import subprocess
from collections.abc import Iterable

from ringless_device.daemons.health import heartbeat
from ringless_device.diagnostics.checks import Finding
from ringless_device.storage.journal import Journal
from ringless_shared.settings.files import as_text
from ringless_shared.settings.phone_access import page_password
from ringless_shared.settings.station import StationSettings

_SHOWN_SETTINGS = {"format", "name", "roles", "offline", "daily_mb", "visit_gap", "reserve_mb"}
_SHOWN_SETTINGS |= {"reader", "camera", "microphone", "pins"}
"""A setting that is added later stays out until it is listed. A station's position could lead someone to a nest."""

_COMMANDS = (
    "uname -srm",
    "free -m",
    "cat /proc/swaps /sys/fs/cgroup/cgroup.controllers",
    "grep -i cma /proc/meminfo",
    "grep -v -e ^# -e ^$ /boot/firmware/config.txt",
    "ls /dev/serial/by-id /dev/serial0 /sys/class/rtc",
    "cat /proc/asound/cards",
    "rpicam-hello --list-cameras",
    "nmcli --fields TYPE,STATE device",
    "systemctl --failed --no-pager",
    "systemctl show --property Id,ActiveState,NRestarts,MemoryCurrent,MemoryMax ringless-station@*",
    "journalctl --unit ringless* --lines 300 --no-pager --no-hostname",
)


def _output(command: str) -> str:
    try:
        result = subprocess.run(command.split(), capture_output=True, timeout=20, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (result.stdout + result.stderr).decode(errors="replace")


def _without_secrets(text: str, settings: StationSettings) -> str:
    """Logs and faults may quote them."""
    secrets = [settings.broker.password, page_password(settings), settings.ssh_key, *settings.broker.hosts]
    if settings.wifi:
        secrets += [settings.wifi.password, settings.wifi.name]
    return re.sub("|".join(map(re.escape, sorted(filter(None, secrets), key=len, reverse=True))), "[removed]", text)


def report(settings: StationSettings, journal: Journal, findings: Iterable[Finding]) -> str:
    sections = {
        "Findings": "\n".join(map(str, findings)),
        "Heartbeat": heartbeat(journal).model_dump_json(indent=2, exclude={"settings"}),
        "Settings": as_text(settings.model_dump(mode="json", include=_SHOWN_SETTINGS, exclude_none=True)),
    }
    sections |= {command: _output(command) for command in _COMMANDS}
    return _without_secrets("".join(f"== {title}\n{text.strip()}\n\n" for title, text in sections.items()), settings)
