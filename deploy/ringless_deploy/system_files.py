"""What a Pi needs in order to be a station, whether it gets it in the image or from `deploy/install.sh`."""

from pathlib import Path

from ringless_deploy.programs import run

HERE = Path(__file__).parent

_FIRMWARE = """
# Ringless: the watchdog, a DS3231 clock, and a reader on the header's serial pins.
[all]
dtparam=watchdog=on
dtparam=i2c_arm=on
dtoverlay=i2c-rtc,ds3231
enable_uart=1
[pi5]
dtparam=uart0=on
[all]
"""

_MEMORY_CGROUP = "cgroup_enable=memory"
"""Raspberry Pi OS boots with it off, and systemd then ignores the daemons' memory limits."""

_SERIAL_CONSOLES = ("console=serial", "console=ttyS", "console=ttyAMA")
"""A console would talk to a reader on the header."""


def copy_files(source: Path, target: Path) -> None:
    for file in source.rglob("*"):
        if file.is_file():
            run("install", "-D", "-m", "644", file, target / file.relative_to(source))


def install_station_files(root: Path, boot: Path) -> None:
    """The units, their user, the rules for devices, and the firmware's and kernel's settings. It can be repeated."""
    copy_files(HERE / "rootfs/station", root)
    copy_files(HERE / "systemd/station", root / "etc/systemd/system")
    (root / "usr/local/bin/ringless-station").chmod(0o755)
    firmware = (boot / "config.txt").read_text(encoding="utf-8")
    (boot / "config.txt").write_text(firmware.replace(_FIRMWARE, "") + _FIRMWARE, encoding="utf-8")
    words = (boot / "cmdline.txt").read_text(encoding="utf-8").split()
    kept = [word for word in words if word != _MEMORY_CGROUP and not word.startswith(_SERIAL_CONSOLES)]
    (boot / "cmdline.txt").write_text(" ".join([*kept, _MEMORY_CGROUP]) + "\n", encoding="utf-8")
