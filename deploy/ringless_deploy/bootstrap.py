"""A Debian arm64 base with Raspberry Pi OS's partitions. It cannot drive a Pi camera."""

import shutil
from pathlib import Path

from ringless_deploy import partitions
from ringless_deploy.programs import require, run

PACKAGES = """avahi-daemon ca-certificates cloud-guest-utils dbus dosfstools e2fsprogs fdisk iw libnss-mdns
libportaudio2 network-manager openssh-server python3-numpy python3-venv rfkill sudo systemd-timesyncd util-linux-extra
wireless-regdb wpasupplicant""".split()  # noqa: SIM905
"""What a station needs of any base."""

_SYSTEM = ["systemd-sysv", "udev", "linux-image-arm64", "raspi-firmware", "firmware-brcm80211"]


def bootstrap(suite: str, work: Path) -> Path:
    require(mmdebstrap="mmdebstrap")
    root = work / "debian"
    run(
        "mmdebstrap",
        "--architectures=arm64",
        "--variant=apt",
        "--components=main,non-free-firmware",
        f"--include={','.join(_SYSTEM + PACKAGES)}",
        '--setup-hook=mkdir -p "$1/boot/firmware"',
        "--",
        suite,
        root,
        show=True,
    )
    partitions.make_boot(work, root / "boot/firmware")
    shutil.rmtree(root / "boot/firmware")
    (root / "boot/firmware").mkdir()
    megabytes = int(run("du", "-sm", root).split()[0])
    run("mke2fs", "-q", "-t", "ext4", "-L", "rootfs", "-d", root, work / partitions.ROOT, f"{megabytes + 300}M")
    shutil.rmtree(root)
    return partitions.assemble(work, 1, (partitions.BOOT, partitions.ROOT))
