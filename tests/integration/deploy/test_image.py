"""The parts of the image that need no root. `make image-test` builds and boots a whole one."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from ringless_deploy import partitions
from ringless_deploy.image import check_base, cmdline
from ringless_deploy.programs import run
from ringless_deploy.software import pack_ringless
from ringless_server.fleet.credentials import add_station
from ringless_server.study.settings import EmbeddedBroker
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from scaffold import with_settings

UNITS = Path(__file__).parents[3] / "systemd"


@pytest.mark.parametrize("first_boot", ["quiet init=/usr/lib/raspberrypi-sys-mods/firstboot", "resize quiet"])
def test_the_bases_own_first_boot_and_serial_console_are_taken_out(first_boot):
    base = (
        f"console=serial0,115200 console=tty1 root=PARTUUID=1-02 rootfstype=ext4 fsck.repair=yes rootwait {first_boot}"
    )
    ours = cmdline(base, 0xAB)
    assert ours.startswith("console=tty1 rootfstype=ext4 quiet root=PARTUUID=000000ab-02 ro rootwait ")
    assert cmdline(ours, 0xAB) == ours


def test_the_stations_wheel_is_this_release(tmp_path):
    names = zipfile.ZipFile(pack_ringless(tmp_path)).namelist()
    assert {"ringless_device/cli.py", "ringless_deploy/boot.py"} <= set(names)
    assert not any(name.startswith("ringless_server") for name in names)


@pytest.mark.skipif(not shutil.which("genimage"), reason="genimage, mtools and dosfstools are not installed")
def test_personalising_puts_a_checked_file_into_a_copy_of_the_image(study, ringless, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/cmdline.txt").write_text("rootwait")
    run("mkfs.vfat", "-C", tmp_path / partitions.BOOT, 2048)
    (tmp_path / partitions.ROOT).write_bytes(b"root" * 1024)
    image = tmp_path / "ringless.img.xz"
    partitions.publish(partitions.assemble(tmp_path, 7, (partitions.BOOT, partitions.ROOT)), image)
    assert (tmp_path / "ringless.img.xz.sha256").read_text() == f"{durable.sha256(image)}  ringless.img.xz\n"

    command = ["--study", study.folder, "image", "personalise"]
    add_station(study, "desk")
    assert "the station itself" in ringless(*command, image, "desk", fails=True)
    study = with_settings(study, broker=EmbeddedBroker(addresses=["192.0.2.7"]))
    oak, elm, card = add_station(study, "oak"), add_station(study, "elm"), tmp_path / "oak.img"
    ringless(*command, image, "oak", "--output", card)
    partitions.copy_out(card, tmp_path / "root", partitions.boot_and_root(card)[1])
    assert (tmp_path / "root").read_bytes().rstrip(b"\0") == b"root" * 1024
    assert run("mtype", "-i", f"{card}@@{partitions.boot_and_root(card)[0].start}", "::oak.toml") == oak.read_text()
    assert "already has oak.toml" in ringless(*command, card, elm, "--output", tmp_path / "elm.img", fails=True)
    image.write_bytes(image.read_bytes()[:-100])
    assert "not downloaded whole" in ringless(*command, image, elm, "--output", tmp_path / "elm.img", fails=True)
    assert "no Raspberry Pi OS image" in ringless(*command, oak, elm, "--output", tmp_path / "elm.img", fails=True)

    ringless(*command, tmp_path / "files", "elm")
    assert (tmp_path / "files/elm.toml").read_text() == elm.read_text()
    assert "bootfs" in ringless(*command, tmp_path, "elm", fails=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("side", ["station", "server"])
def test_systemd_accepts_every_unit(side, tmp_path):
    """Ringless is not installed where the units expect it, so they are checked with another program in its place."""
    units = Path(shutil.copytree(UNITS / side, tmp_path / side))
    for unit in units.glob("*.service"):
        text = unit.read_text()
        unit.write_text(
            text.replace("/opt/ringless/bin/ringless-station", "/bin/true").replace(
                "/opt/ringless/bin/python", "/bin/true"
            )
        )
    names = [file.name.removesuffix(".d").replace("@.", "@sda1.") for file in units.iterdir()]
    result = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *names],
        env={"SYSTEMD_UNIT_PATH": f"{units}:", "PATH": "/usr/bin:/bin"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, [line for line in result.stderr.splitlines() if "ringless" in line]) == (0, [])


def test_bookworm_is_refused_as_a_base(ringless, tmp_path):
    (tmp_path / "usr/lib/aarch64-linux-gnu").mkdir(parents=True)
    (tmp_path / "usr/lib/os-release").write_text("VERSION_CODENAME=trixie\n")
    check_base(tmp_path)
    (tmp_path / "usr/lib/os-release").write_text("VERSION_CODENAME=bookworm\n")
    with pytest.raises(RinglessError, match=r"Bookworm.*too old.*Trixie"):
        check_base(tmp_path)
    assert "built on trixie" in ringless("image", "build", "--bootstrap", "bookworm", fails=True)
