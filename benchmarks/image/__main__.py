"""`make image-test`: build the image, boot it, and use it as a station. It needs root.

The images are cached in `.work/image/RELEASE`. Ringless itself is installed afresh on each run.
"""

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.drawn import drawn_study
from benchmarks.harness import WORK, Figure, copy_of, ringless, run_rows, wait_for
from benchmarks.image.emulated_pi import NO_PASSWORDS, SERVER, Pi, boot_partition, powered
from ringless_deploy.adoption import PROBLEM
from ringless_deploy.programs import require, run
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.db import schema
from ringless_server.demo.drawing import draw_picture
from ringless_server.demo.processes import running
from ringless_server.demo.season import tag_of
from ringless_server.monitoring.status import station_statuses
from ringless_server.study.folder import Study
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings

TAG = tag_of(3)
_PATIENCE = 900


def _holds(name: str, value: object) -> Figure:
    print(f"{name}: {bool(value)}", file=sys.stderr, flush=True)
    return Figure(name, bool(value), least=1)


def _rows(study: Study, table: object) -> list:
    with study.store.connect() as connection:
        return connection.execute(table.select().where(table.c.station == "oak")).all()


def _card(study: Study, image: Path, folder: Path) -> tuple[Path, list[str]]:
    """As a user would make it, with the file saved by Notepad. Also returns its secrets."""
    here, card = ["--study", study.folder], folder / "oak.img"
    broker = study.settings.broker.model_copy(update={"addresses": ["10.0.2.99", SERVER]})
    settings.save(study.settings.model_copy(update={"broker": broker}), study.folder / "ringless.toml")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    wifi = ["--wifi", "The hut's; \\net", "--wifi-password", "correct horse", "--country", "NZ"]
    ringless("station", "add", "oak", "--ssh-key", folder / "key.pub", *wifi, *here)
    file = study.folder / "stations/oak.toml"
    text = file.read_text().replace("[camera]", '[camera]\nsimulated = "/boot/firmware/bird.jpg"')
    text = text.replace("led = 26", "led = false").replace("button = 16", "button = false")
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    ringless("image", "personalise", image, "oak", "--output", card, *here)
    Image.fromarray(draw_picture(0, [3], np.random.default_rng(0))[0]).save(folder / "bird.jpg")
    run("mcopy", "-i", boot_partition(card), folder / "bird.jpg", "::")
    os.truncate(card, 32 * 10**9 // 2**20 * 2**20)
    return card, ["correct horse", settings.load(StationSettings, file).broker.password]


def _first_boot(pi: Pi, study: Study) -> list[Figure]:
    def beat() -> object:
        found = station_statuses(study)[0].heartbeat
        return found if found and not any(found.parts.values()) else None

    began = time.monotonic()
    wait_for(beat, "a heartbeat with every part well", _PATIENCE)
    figures = [Figure("seconds from power to a healthy heartbeat, in emulation", time.monotonic() - began)]
    with pi.perching(TAG):
        wait_for(
            lambda: [picture for picture in labelled_pictures(study, time.time())[0] if picture.station == "oak"],
            "a label",
        )
    read = _rows(study, schema.reads)[-1]
    figures.append(
        _holds(
            "a read became a labelled picture, at the true time", read.tag == TAG and abs(read.utc - time.time()) < 120
        )
    )
    ringless("deploy", "--wait", _PATIENCE, "--study", study.folder)
    with pi.perching(TAG):
        identified = wait_for(lambda: _rows(study, schema.identifications), "an identification", _PATIENCE)
    figures.append(
        _holds("the deployed bundle named the bird on arm64", identified[0].birds[0]["verdict"]["individual"] == TAG)
    )
    with pi.perching(TAG):
        print(said := pi.shell("ringless-station doctor --wait 60"), file=sys.stderr)
    figures.append(_holds("the doctor found all well", said.endswith("All is well.")))

    wait_for(beat, "the daemons to come back", _PATIENCE)
    camera = "systemctl show --value -p MainPID ringless-station@camera"
    wait_for(lambda: pi.shell("systemctl is-active ringless-station@camera") == "active", "the camera")
    pi.shell(f"sudo kill -STOP {(hung := pi.shell(camera))}")
    figures.append(
        _holds("the watchdog replaced a hung daemon", wait_for(lambda: pi.shell(camera) not in (hung, "0", ""), "it"))
    )
    checks = {
        "the root is read-only": "findmnt -no OPTIONS / | grep -q '^ro,'",
        "the data partition fills the card": "[ $(df -BG --output=size /data | tr -dc 0-9) -ge 24 ]",
        "no daemon runs as root": "pgrep -u ringless ringless-stat && { pgrep -u root ringless-stat; [ $? = 1 ]; }",
        "no account has a password": NO_PASSWORDS.format(shadow="/etc/shadow", sudo="sudo"),
        "swap is compressed memory alone": '[ "$(/sbin/swapon --noheadings --show=NAME)" = /dev/zram0 ]',
        "the memory limits are in force": "grep -qx '[0-9]*' /sys/fs/cgroup/*/*/ringless-station@sync.*/memory.max",
        "100 MB are left for the camera's buffers": "[ $(free -m | awk '/^Mem/ { print $7 }') -ge 100 ]",
        "SSH takes keys alone": "sudo sshd -T | grep -qx 'authenticationmethods publickey'",
        "the hardware watchdog is on": "grep -qx active /sys/class/watchdog/watchdog0/state",
        "logs are on the data partition": "ls /data/log/*/system.journal",
        "the Wi-Fi is set up": "nmcli connection show ringless && /sbin/iw reg get | grep -q 'country NZ'",
        "it is known by its .local name": "getent hosts oak.local",
        "it uses the network's name server": "sudo nmcli device modify $(ls /sys/class/net | grep ^e) ipv4.dns 10.0.2.3"
        " && sleep 3 && grep -q 10.0.2.3 /etc/resolv.conf",
        "the RTC was set from the server": f"[ $(cat /sys/class/rtc/rtc0/since_epoch) -gt {int(time.time()) - 60} ]",
        "no unit has failed": "systemctl is-system-running",
    }
    return figures + [_holds(name, pi.shell(f"{check} && echo yes").endswith("yes")) for name, check in checks.items()]


def _away_from_the_network(card: Path, study: Study, folder: Path) -> list[Figure]:
    """After a power cut in mid-visit, with a mistake in the settings file."""
    boot, stick = boot_partition(card), folder / "stick.img"
    (folder / "oak.toml").write_text(run("mtype", "-i", boot, "::oak.toml").replace("rotation", "rotaton"))
    run("mcopy", "-o", "-i", boot, folder / "oak.toml", "::")
    run("mkfs.vfat", "-C", stick, 200_000)
    with powered(card, None, "utc", stick) as pi:
        ready = "systemctl is-active ringless-station@{reader,camera,sync} | tr '\\n' ' '"
        wait_for(lambda: pi.shell(ready) == "active active active", "the second boot", _PATIENCE)
        served = wait_for(lambda: pi.shell("journalctl -b -u ringless-stick@sda | grep 'The stick holds'"), "the stick")
        with pi.perching(tag_of(5)):
            wait_for(lambda: pi.shell(f"ls /var/lib/ringless/pictures/*/{tag_of(5)}*"), "a picture")
        wait_for(lambda: pi.shell("systemctl is-active ringless-mount@sda") == "inactive", "the stick to be let go")
        pi.shell("sudo systemctl start ringless-stick@sda")
        pi.shell("sudo -u ringless touch /run/ringless/sync/poweroff")
        wait_for(lambda: "Power down" in (folder / "console.log").read_text(errors="replace"), "the shutdown")
    (folder / "stick").mkdir()
    run("mcopy", "-s", "-i", stick, "::*", folder / "stick")
    ringless("import", "card", folder / "stick", "--study", study.folder)
    new = [row for row in _rows(study, schema.pictures) if row.tag == tag_of(5) and row.arrived]
    return [
        _holds(
            "a mistake in the settings was explained beside them", "rotaton" in run("mtype", "-i", boot, f"::{PROBLEM}")
        ),
        _holds("a stick was served as soon as it was there", served),
        _holds("pictures from after a power cut came by stick", new),
        _holds("they had the RTC's time", new and all(row.synchronised and time.time() - row.utc < 900 for row in new)),
    ]


def image_test(release: str) -> list[Figure]:
    require(nc="netcat-openbsd", ssh="openssh-client", **{"qemu-system-aarch64": "qemu-system-arm"})
    cache = WORK / "image" / release
    first, image, folder = cache / "first.img", cache / "ringless.img.xz", cache / "run"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if not first.exists():
        ringless("image", "build", "--bootstrap", release, "--output", first)
    ringless("image", "build", "--base", first, "--output", image)
    study = copy_of(drawn_study(), folder)
    card, secrets = _card(study, image, folder)
    with (
        running("ringless_server", "serve", "--study", study.folder, log=folder / "server.log"),
        powered(card, study.settings.broker.port, "2000-01-01") as pi,
    ):
        figures = _first_boot(pi, study)
        with pi.perching(TAG):
            time.sleep(5)
    with card.open("rb") as file:
        on_boot = file.read(600 * 2**20)[: 516 * 2**20]
    figures.append(
        _holds("no password is left on the boot partition", not any(secret.encode() in on_boot for secret in secrets))
    )
    return [Figure("the image, MB", image.stat().st_size / 1e6), *figures, *_away_from_the_network(card, study, folder)]


if __name__ == "__main__":
    run_rows({"trixie": partial(image_test, "trixie")}, needs_data=False)
