"""The parts of the image that need no root. `make image-test` builds and boots a whole one."""

import os
import shutil
import subprocess
import zipfile
from configparser import ConfigParser
from pathlib import Path

import pytest

from benchmarks.image.emulated_pi import NO_PASSWORDS
from ringless_deploy import partitions
from ringless_deploy.image import check_base, cmdline, initramfs_frozen
from ringless_deploy.install import install
from ringless_deploy.programs import run
from ringless_deploy.software import pack_ringless
from ringless_deploy.wifi import write_client_profiles, write_hotspot_profile
from ringless_server.fleet.credentials import add_station
from ringless_server.study.settings import EmbeddedBroker
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.settings.phone_access import page_password
from ringless_shared.settings.station import WifiSettings
from scaffold import a_station, with_settings

UNITS = Path(__file__).parents[3] / "systemd"


@pytest.mark.parametrize("first_boot", ["quiet init=/usr/lib/raspberrypi-sys-mods/firstboot", "resize quiet"])
def test_the_bases_own_first_boot_is_taken_out(first_boot):
    base = f"console=tty1 root=PARTUUID=1-02 rootfstype=ext4 fsck.repair=yes rootwait {first_boot}"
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
    add_station(study, "office")
    assert "the station itself" in ringless(*command, image, "office", fails=True)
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
    for unit in [*units.glob("*.service"), *units.glob("*.d/*.conf")]:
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


def test_the_initramfs_is_not_rebuilt_while_packages_are_installed(tmp_path):
    (file := tmp_path / "etc/initramfs-tools/update-initramfs.conf").parent.mkdir(parents=True)
    file.write_text("update_initramfs=all")
    with initramfs_frozen(tmp_path):
        assert run("sh", "-c", '. "$0"; echo $update_initramfs', file) == "no\n"
    assert file.read_text() == "update_initramfs=all"


@pytest.mark.skipif(not shutil.which("systemd-sysusers") or os.geteuid() != 0, reason="it takes root and systemd")
def test_a_pi_of_ones_own_gets_the_images_firmware_settings_and_units(study, tmp_path):
    (boot := tmp_path / "pi/boot/firmware").mkdir(parents=True)
    (boot / "config.txt").write_text("camera_auto_detect=1\n")
    (boot / "cmdline.txt").write_text("console=serial0,115200 console=tty1 root=PARTUUID=1-02 rootwait\n")
    file = add_station(with_settings(study, broker=EmbeddedBroker(addresses=["192.0.2.7"])), "oak")
    for _ in range(2):
        install(file, tmp_path / "pi")
    assert (boot / "cmdline.txt").read_text() == "console=tty1 root=PARTUUID=1-02 rootwait cgroup_enable=memory\n"
    firmware = (boot / "config.txt").read_text().splitlines()
    assert [firmware.count(line) for line in ("camera_auto_detect=1", "dtoverlay=i2c-rtc,ds3231", "enable_uart=1")] == [
        1
    ] * 3
    etc = tmp_path / "pi/etc"
    assert f"ringless:x:{(etc / 'ringless/station.toml').stat().st_uid}:" in (etc / "passwd").read_text()
    assert (etc / "systemd/system/multi-user.target.wants/ringless-station.target").is_symlink()
    assert not (etc / "fstab").exists() and not (etc / "sudoers.d").exists()


@pytest.mark.skipif(not shutil.which("nmcli"), reason="NetworkManager is not installed")
def test_networkmanager_accepts_the_profiles_for_wpa2_wpa3_and_the_phone(study, tmp_path):
    write_client_profiles(WifiSettings(name="Hut", password="correct horse", country="NZ"), tmp_path / "profiles")
    write_hotspot_profile(station := a_station(study), tmp_path / "profiles")
    found = set()
    for file in (tmp_path / "profiles").iterdir():
        (profile := ConfigParser()).read(file)
        security = profile["wifi-security"]
        found.add((profile["wifi"]["ssid"], profile["wifi"]["mode"], security["key-mgmt"], security["psk"]))
    assert found == {
        ("Hut", "infrastructure", "wpa-psk", "correct horse"),
        ("Hut", "infrastructure", "sae", "correct horse"),
        ("Ringless oak", "ap", "wpa-psk", page_password(station)),
    }


@pytest.mark.parametrize(
    ("shadow", "passes"),
    [
        ("root:*:1\nbin:!*:1\n", True),
        ("root:*:1\npi:$y$hash:1\n", False),
        ("pi::1\n", False),
        ("", False),
        (None, False),
    ],
)
def test_the_images_check_for_passwords_can_fail(shadow, passes, tmp_path):
    if shadow is not None:
        (tmp_path / "shadow").write_text(shadow)
    check = subprocess.run(NO_PASSWORDS.format(sudo="", shadow="shadow"), shell=True, cwd=tmp_path, capture_output=True)
    assert (check.returncode == 0) == passes
