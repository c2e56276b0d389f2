"""A server, a broker and two stations as real processes, on disks that can be filled and a link that can be spoilt."""

import os
import resource
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from PIL import Image

from benchmarks.faults.bad_link import BadLink
from ringless_device.simulated.reader import SimulatedReader
from ringless_device.storage.journal import Journal
from ringless_server.fleet import mosquitto
from ringless_server.fleet.credentials import add_station
from ringless_server.study.folder import Study
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings

RESERVES = {"oak": 0, "elm": 16}
"""In MB. Oak deletes nothing, so its card can be filled to the brim. Elm deletes what the server has confirmed."""

LISTENER = "oak"

_LEDGER = """CREATE TABLE ledger (body TEXT);
CREATE TRIGGER keep AFTER INSERT ON records BEGIN INSERT INTO ledger VALUES (new.body); END;"""


class Disk:
    """A small one of its own where we may mount one. Otherwise a limit on its processes' writes stands in."""

    def __init__(self, folder: Path, megabytes: int, stack: ExitStack) -> None:
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "faults", str(folder)]
        self.folder, self.is_real = folder, subprocess.run(mount, capture_output=True).returncode == 0
        if self.is_real:
            stack.callback(subprocess.run, ["umount", "--lazy", str(folder)])

    def fill(self, leave: int | None, users: list[subprocess.Popen[bytes]]) -> None:
        """None frees it."""
        if not self.is_real:
            for user in users:
                with suppress(psutil.Error):
                    limit = 1 if leave == 0 else resource.RLIM_INFINITY
                    psutil.Process(user.pid).rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            return
        (self.folder / "filler").unlink(missing_ok=True)
        with (self.folder / "filler").open("wb", buffering=0) as filler, suppress(OSError):
            if leave is not None:
                os.posix_fallocate(filler.fileno(), 0, max(1, shutil.disk_usage(self.folder).free - leave - 200_000))
                filler.seek(0, os.SEEK_END)
            while leave == 0:
                filler.write(bytes(4096))


class World:
    """`source` is a study to copy. If it has a bundle, the stations recognise too."""

    def __init__(self, folder: Path, source: Study, view: Path | None, broker: str, bug: str, stack: ExitStack) -> None:
        self.folder, self._bug, self._broker = folder, bug, broker
        self.disks = {
            name: Disk(folder / name, size, stack) for name, size in {"server": 1000, "oak": 300, "elm": 300}.items()
        }
        self.study = Study(Path(shutil.copytree(source.folder, folder / "server" / "study")))
        self.link = stack.enter_context(BadLink(self.study))
        if view is None:
            Image.new("RGB", (320, 240), "grey").save(view := folder / "view.jpg")
        here = ["--study", self.study.folder]
        self.commands = {"server serve": ["ringless_server", "serve", "--no-broker", *here]}
        self.commands["server broker"] = ["ringless_server", "broker", *here]
        self.readers, self.journals = {}, {}
        for name, reserve in RESERVES.items():
            camera, reader = {"simulated": str(view), "interval": 0.5}, {"port": str(folder / f"{name}.usb")}
            values = {"reserve_mb": reserve, "camera": camera, "reader": reader, "visit_gap": 1}
            if name == LISTENER:
                microphone = {"schedule": "always", "rate": 8000, "send_nights": True}
                values |= {"roles": ["tag", "listening"], "microphone": microphone}
            card = settings.load(StationSettings, add_station(self.study, name, **values))
            access = card.broker.model_copy(update={"port": self.link.port})
            settings.save(card.model_copy(update={"broker": access}), file := folder / f"{name}.toml")
            self.readers[name], self.journals[name] = (
                SimulatedReader(Path(reader["port"])),
                Journal(folder / name / "data"),
            )
            os.set_blocking(self.readers[name]._wire, False)  # Its daemon may be dead.
            stack.callback(self.readers[name].unplug)
            with closing(sqlite3.connect(folder / name / "data/journal.sqlite")) as journal:
                journal.executescript(_LEDGER)
            for daemon in card.daemons:
                if daemon == "recogniser" and not self.study.bundles.exists():
                    continue
                self.commands[f"{name} {daemon}"] = [
                    "ringless_device",
                    daemon,
                    "--settings",
                    file,
                    "--data",
                    folder / name / "data",
                ]
        self.vanishing = settings.load(StationSettings, add_station(self.study, "yew")).broker
        for machine in self.disks:
            (folder / f"{machine}.clock").write_bytes(bytes(8))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        stack.callback(lambda: self.kill(*self.processes))

    def _command(self, name: str) -> list[object]:
        if name == "server broker" and self._broker == "mosquitto":
            # Any absence of the server's outlasts so short a queue.
            usual = (mosquitto.folder_of(self.study) / "mosquitto.conf").read_text()
            (self.folder / "mosquitto.conf").write_text(usual.replace("queued_messages 10000", "queued_messages 10"))
            return ["mosquitto", "-c", self.folder / "mosquitto.conf"]
        clock = self.folder / f"{name.split()[0]}.clock"
        return [sys.executable, Path(__file__).with_name("launch.py"), clock, self._bug, *self.commands[name]]

    def supervise(self) -> None:
        """As systemd would."""
        if self._broker == "mosquitto" and not mosquitto.folder_of(self.study).exists():
            mosquitto.write_files(self.study)
        for name in self.commands:
            if name not in self.processes or self.processes[name].poll() is not None:
                with (self.folder / f"{name.replace(' ', '-')}.log").open("ab") as log:
                    self.processes[name] = subprocess.Popen(list(map(str, self._command(name))), stdout=log, stderr=log)

    def kill(self, *names: str) -> None:
        for name in names:
            self.processes[name].send_signal(signal.SIGKILL)
            self.processes[name].wait()

    def fill(self, machine: str, leave: int | None) -> None:
        self.disks[machine].fill(
            leave, [process for name, process in self.processes.items() if name.startswith(machine)]
        )

    def set_clock(self, machine: str, seconds_off: float) -> None:
        with (self.folder / f"{machine}.clock").open("r+b") as file:
            file.write(struct.pack("d", seconds_off))

    def committed(self, station: str) -> list[str]:
        """Copied by a trigger, in the transaction that added each to the journal."""
        with closing(sqlite3.connect(self.folder / station / "data/journal.sqlite")) as journal:
            return [body for (body,) in journal.execute("SELECT body FROM ledger")]
