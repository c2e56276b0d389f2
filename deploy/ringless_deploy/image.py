"""`ringless image build`: a base image, with Ringless installed and made fit to be left alone."""

import os
import platform
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ringless_deploy import partitions, software
from ringless_deploy.bootstrap import PACKAGES, bootstrap
from ringless_deploy.partitions import BOOT, DATA, MB, ROOT, mounted
from ringless_deploy.programs import require, run
from ringless_deploy.system_files import HERE, copy_files, install_station_files
from ringless_shared.errors import RinglessError

_FREE_IN_ROOT = 1200 * MB
_WORK_BYTES = 14_000 * MB
_VERSIONS = """import numpy, platform
print(platform.python_version(), platform.libc_ver()[1], numpy.__version__)"""

# The base's own first boot would grow the root over the data.
_NOT_IN_CMDLINE = ("root=", "init=", "systemd.run", "ds=")


def cmdline(base: str, signature: int) -> str:
    ours = [f"root=PARTUUID={signature:08x}-02", "ro", "rootwait", "fsck.repair=yes", "panic=10"]
    kept = [
        word for word in base.split() if word not in ("rw", "resize", *ours) and not word.startswith(_NOT_IN_CMDLINE)
    ]
    return " ".join(kept + ours) + "\n"


def _check_machine(output: Path) -> None:
    if not output.name.endswith((".img", ".img.xz")):
        raise RinglessError("the output's name must end in .img.xz or .img")
    if sys.platform != "linux" or os.geteuid():
        raise RinglessError("building an image takes root on Linux. One image serves every station and every study.")
    require(
        genimage="genimage", mcopy="mtools", sfdisk="fdisk", resize2fs="e2fsprogs", fatlabel="dosfstools", xz="xz-utils"
    )
    if platform.machine() != "aarch64" and not Path("/proc/sys/fs/binfmt_misc/qemu-aarch64").exists():
        raise RinglessError(
            "this machine cannot run arm64 programs. Run: sudo apt install qemu-user-static binfmt-support"
        )
    if shutil.disk_usage(output.parent).free < _WORK_BYTES:
        raise RinglessError(f"building needs {_WORK_BYTES // 10**9} GB free in {output.parent}")


def check_base(root: Path) -> None:
    release = (root / "usr/lib/os-release").read_text(encoding="utf-8")
    if "CODENAME=bookworm" in release:
        raise RinglessError(
            "the base is Bookworm, whose Python 3.11 is too old. Use 64-bit Raspberry Pi OS Lite Trixie."
        )
    if "CODENAME=trixie" not in release or not (root / "usr/lib/aarch64-linux-gnu").is_dir():
        raise RinglessError("the base must be 64-bit Raspberry Pi OS Lite Trixie")


@contextmanager
def _entered(work: Path) -> Iterator[Path]:
    """The root file system, ready for chroot, with the boot partition's files in their place."""
    root = work / "root"
    root.mkdir()
    with ExitStack() as mounts:
        mounts.enter_context(mounted(work / ROOT, root, "-o", "loop"))
        check_base(root)
        for place in ("proc", "run", "tmp"):
            kind = "proc" if place == "proc" else "tmpfs"
            mounts.enter_context(mounted(kind, root / place, "-t", kind))
        (root / "tmp/wheels").mkdir()
        for source, place in (("/dev", "dev"), (work / "boot", "boot/firmware"), (work / "wheels", "tmp/wheels")):
            mounts.enter_context(mounted(source, root / place, "--bind"))
        yield root


def _inside(root: Path, *command: object, show: bool = True) -> str:
    clean = ["-i", "PATH=/usr/sbin:/usr/bin", "LC_ALL=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
    return run("chroot", root, "/usr/bin/env", *clean, *command, show=show)


@contextmanager
def initramfs_frozen(root: Path) -> Iterator[None]:
    """Packages trigger a rebuild of it, which fails in a chroot: Pi OS's MODULES=dep needs the root device."""
    file = root / "etc/initramfs-tools/update-initramfs.conf"
    usual = file.read_bytes()
    file.write_bytes(usual + b"\nupdate_initramfs=no\n")
    try:
        yield
    finally:
        file.write_bytes(usual)


def _install(work: Path, root: Path, signature: int) -> None:
    shutil.copytree(HERE / "scripts", root / "tmp/scripts")
    (root / "etc/resolv.conf").unlink(missing_ok=True)
    shutil.copyfile("/etc/resolv.conf", root / "etc/resolv.conf")
    with initramfs_frozen(root):
        _inside(root, "sh", "/tmp/scripts/packages.sh", *PACKAGES)
    software.download(work / "wheels", *_inside(root, "python3", "-c", _VERSIONS, show=False).split())
    boot = work / "boot"
    install_station_files(root, boot)
    copy_files(HERE / "rootfs/appliance", root)
    fstab, options = root / "etc/fstab", boot / "cmdline.txt"
    fstab.write_bytes(fstab.read_bytes().replace(b"SIGNATURE", b"%08x" % signature))
    options.write_text(cmdline(options.read_text(encoding="utf-8"), signature), encoding="utf-8")
    _inside(root, "sh", "/tmp/scripts/appliance.sh")

    partitions.make_boot(work, boot)
    # The options are those of a large file system, which this becomes at the first boot.
    large = ["-t", "ext4", "-T", "default", "-m", "1", "-J", "size=64"]
    run("mke2fs", "-q", *large, "-L", "ringless-data", "-d", root / "tmp/data", work / DATA, "256M")
    run("fstrim", root, fine=(0, 1))  # What was deleted need not be compressed.


def build_image(base: Path | str, output: Path) -> None:
    """`base` is an image, or the Debian release to bootstrap. An image that was built here serves too."""
    if isinstance(base, str) and base != "trixie":
        raise RinglessError(f"images are built on trixie, whose Python is 3.13, and not on {base}")
    output = output.resolve()
    _check_machine(output)
    if isinstance(base, Path) and (not base.is_file() or base.resolve() == output):
        raise RinglessError(f"{base} {'would be overwritten' if base.is_file() else 'does not exist'}")
    work = Path(tempfile.mkdtemp(prefix="ringless-image-", dir=output.parent))
    try:
        work.chmod(0o755)  # apt downloads as a user of its own.
        whole = work / "base.img"
        partitions.copy_out(base, whole) if isinstance(base, Path) else bootstrap(base, work).rename(whole)
        for name, extent in zip((BOOT, ROOT), partitions.boot_and_root(whole), strict=True):
            partitions.copy_out(whole, work / name, extent)
        whole.unlink()
        partitions.leave_free(work / ROOT, _FREE_IN_ROOT)
        for name in ("boot", "wheels"):
            (work / name).mkdir()
        run("mcopy", "-s", "-i", work / BOOT, "::*", work / "boot")
        signature = random.randrange(1 << 28, 1 << 31)
        with _entered(work) as root:
            _install(work, root, signature)
        run("e2fsck", "-fn", work / ROOT)
        print("Assembling the image", file=sys.stderr)
        partitions.publish(partitions.assemble(work, signature, (BOOT, ROOT, DATA)), output)
    finally:
        # If something could not be unmounted, this machine's /dev is still in there.
        if work.name not in Path("/proc/mounts").read_text(encoding="utf-8"):
            shutil.rmtree(work)
