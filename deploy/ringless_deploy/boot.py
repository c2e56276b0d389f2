"""What ringless-setup.service does at each boot, as root, before the network and the daemons start."""

import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ringless_deploy.adoption import adopt
from ringless_deploy.programs import run
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.settings.station import SETTINGS_REFUSED, WifiSettings

_BOOT, _SETTINGS = Path("/boot/firmware"), Path("/etc/ringless/station.toml")
_HOST_KEY = Path("/data/ssh/host_key")


@contextmanager
def _writable() -> Iterator[None]:
    run("mount", "-o", "remount,rw", _BOOT)
    try:
        yield
    finally:
        run("mount", "-o", "remount,ro", _BOOT)


def _join(wifi: WifiSettings) -> None:
    """It never stops trying, since the access point may be off for weeks. Power saving makes a Pi lose it."""
    options = ["con-name", "ringless", "wifi.ssid", wifi.name, "wifi.powersave", "2", "wifi.hidden", "yes"]
    options += ["connection.autoconnect-retries", "0", "connection.auth-retries", "0"]
    options += ["wifi-sec.key-mgmt", "wpa-psk", "wifi-sec.psk", wifi.password] if wifi.password else []
    profile = run("nmcli", "--offline", "connection", "add", "type", "wifi", *options)
    durable.write(Path("/run/NetworkManager/system-connections/ringless.nmconnection"), profile.encode(), mode=0o600)


def _switch_on_radio(country: str) -> None:
    """Raspberry Pi OS keeps it off until there is a country."""
    run("modprobe", "cfg80211")
    run("iw", "reg", "set", country)
    run("rfkill", "unblock", "wifi")


def _let_in(key: str) -> None:
    if not _HOST_KEY.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", _HOST_KEY)
        run("sync")
    durable.write(Path("/run/ringless-ssh/field"), f"{key}\n".encode())


def main() -> None:
    settings, problem = adopt(_BOOT, _SETTINGS, _writable)
    if problem:
        print(problem, file=sys.stderr)
        Path(SETTINGS_REFUSED).touch()
    if settings is None:
        return
    shutil.chown(_SETTINGS, "ringless")
    steps: list[Callable[[], None]] = [partial(socket.sethostname, settings.name.replace("_", "-").lower())]
    steps += [partial(_join, settings.wifi), partial(_switch_on_radio, settings.wifi.country)] if settings.wifi else []
    steps += [partial(_let_in, settings.ssh_key)] if settings.ssh_key else []
    for step in steps:
        try:
            step()
        except (RinglessError, OSError) as error:  # The station still collects.
            print(error, file=sys.stderr)


if __name__ == "__main__":
    main()
