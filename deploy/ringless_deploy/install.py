"""The last step of `deploy/install.sh`, which makes a station of a running Raspberry Pi OS."""

import sys
from pathlib import Path

from ringless_deploy.adoption import for_a_card
from ringless_deploy.programs import run
from ringless_deploy.system_files import install_station_files
from ringless_shared.errors import run_command
from ringless_shared.settings import files as settings


def install(file: Path, root: Path) -> None:
    station = for_a_card(settings.read_toml(file), file)
    install_station_files(root, root / "boot/firmware")
    run("systemd-sysusers", f"--root={root}", "ringless.conf")
    settings.save(station, target := root / "etc/ringless/station.toml")
    accounts = (line.split(":") for line in (root / "etc/passwd").read_text(encoding="utf-8").splitlines())
    run("chown", next(account[2] for account in accounts if account[0] == "ringless"), target)
    run("systemctl", f"--root={root}", "enable", "ringless-station.target")
    print(f"This Pi is now station {station.name}. Restart it, so that the firmware's new settings take effect.")


if __name__ == "__main__":
    run_command(lambda: install(Path(sys.argv[1]), Path("/")), "device")
