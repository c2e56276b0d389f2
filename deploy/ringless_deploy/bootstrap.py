"""A Debian arm64 base with Raspberry Pi OS's partitions. It cannot drive a Pi camera."""

import shutil
from pathlib import Path

from ringless_deploy import partitions
from ringless_deploy.programs import require, run
from ringless_deploy.system_files import HERE

PACKAGES = [
    *(HERE / "scripts/packages.txt").read_text(encoding="utf-8").split(),
    *"avahi-daemon ca-certificates cloud-guest-utils dbus dosfstools e2fsprogs fdisk libnss-mdns".split(),  # noqa: SIM905
    *"openssh-server sudo systemd-timesyncd systemd-zram-generator".split(),  # noqa: SIM905
]
"""What any station needs of its system, and what the image adds to that."""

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
