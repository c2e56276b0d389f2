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
from ringless_deploy.wifi import PROFILES, switch_on_radio, write_client_profiles
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.settings.station import SETTINGS_ON_A_STATION, SETTINGS_REFUSED

_BOOT = Path("/boot/firmware")
_HOST_KEY = Path("/data/ssh/host_key")


@contextmanager
def _writable() -> Iterator[None]:
    run("mount", "-o", "remount,rw", _BOOT)
    try:
        yield
    finally:
        run("mount", "-o", "remount,ro", _BOOT)


def _let_in(key: str) -> None:
    if not _HOST_KEY.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", _HOST_KEY)
        run("sync")
    durable.write(Path("/run/ringless-ssh/field"), f"{key}\n".encode())


def main() -> None:
    settings, problem = adopt(_BOOT, SETTINGS_ON_A_STATION, _writable)
    if problem:
        print(problem, file=sys.stderr)
        Path(SETTINGS_REFUSED).touch()
    if settings is None:
        return
    shutil.chown(SETTINGS_ON_A_STATION, "ringless")
    steps: list[Callable[[], None]] = [partial(socket.sethostname, settings.name.replace("_", "-").lower())]
    steps += (
        [partial(write_client_profiles, settings.wifi, PROFILES), partial(switch_on_radio, settings.wifi.country)]
        if settings.wifi
        else []
    )
    steps += [partial(_let_in, settings.ssh_key)] if settings.ssh_key else []
    for step in steps:
        try:
            step()
        except (RinglessError, OSError) as error:  # The station still collects.
            print(error, file=sys.stderr)


if __name__ == "__main__":
    main()
