"""The server under a large fleet, a slow link and a large study. The stations are simulated."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.faults.bad_link import BadLink
from benchmarks.harness import WORK, Figure, study_in
from benchmarks.load.large_study import large_study
from ringless_device.daemons.sync import Sync
from ringless_device.storage.journal import Journal
from ringless_device.updates.settings_changes import Changes
from ringless_server.demo.processes import running
from ringless_server.fleet import mosquitto
from ringless_server.fleet.credentials import add_station
from ringless_server.ingest import storing
from ringless_server.study.folder import Study
from ringless_shared.protocol.messages import Batch
from ringless_shared.protocol.transfer import CHUNK_BYTES, WINDOW_BYTES, Chunk
from ringless_shared.records import WHOLE_PICTURE, Picture, Read, Stamp, read_id
from ringless_shared.settings.files import load
from ringless_shared.settings.station import StationSettings

STATIONS, PICTURE_BYTES, INTERVAL, SECONDS = 100, 300_000, 2, 90
_CONTENT = os.urandom(PICTURE_BYTES)


def _moment(boot: str) -> tuple[Picture, bytes, list[Read]]:
    """Two seconds of a visit."""
    stamp, content = (
        Stamp(utc=time.time(), boot=boot, monotonic=time.monotonic(), synchronised=True),
        os.urandom(8) + _CONTENT[8:],
    )
    facts = {"trigger": "tag", "tag": "011016BA90", "cropped": False, "perch": WHOLE_PICTURE, "size": len(content)}
    picture = Picture(id=uuid.uuid4().hex, stamp=stamp, sha256=hashlib.sha256(content).hexdigest(), **facts)
    return picture, content, [Read(id=read_id(stamp), stamp=stamp, tag=facts["tag"]) for _ in range(6)]


class _Station:
    """The real journal and sync daemon, in this process."""

    def __init__(self, study: Study, name: str, card: Path, port: int | None = None) -> None:
        own = load(StationSettings, add_station(study, name, reserve_mb=0))
        own = own.model_copy(update={"broker": own.broker.model_copy(update={"port": port or own.broker.port})})
        self.journal, self._boot = Journal(card), uuid.uuid4().hex
        self.sync = Sync(own, Changes(own, card), self.journal, None)

    def collect(self) -> None:
        picture, content, reads = _moment(self._boot)
        self.journal.add(*reads)
        self.journal.add_picture(picture, content)

    def files_waiting(self) -> int:
        return self.journal.counts().get("unsent", 0)


@contextmanager
def _served() -> Iterator[tuple[Study, Path, list[psutil.Process]]]:
    """The study is on the real disk. The cards are in memory, since each would be a disk of its own."""
    if not shutil.which("mosquitto"):
        sys.exit("This row needs Mosquitto")
    WORK.mkdir(exist_ok=True)
    with ExitStack() as stack:
        folder, cards = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent))) for parent in (WORK, "/dev/shm")
        )
        mosquitto.write_files(study := study_in(folder))
        broker = stack.enter_context(
            subprocess.Popen(["mosquitto", "-c", study.folder / "mosquitto/mosquitto.conf"], stderr=subprocess.DEVNULL)
        )
        stack.callback(broker.terminate)
        server = stack.enter_context(
            running("ringless_server", "serve", "--no-broker", "--study", study.folder, log=folder / "log")
        )
        yield study, cards, [psutil.Process(process.pid) for process in (server, broker)]


def _connect(stations: list[_Station]) -> None:
    while not all(station.journal.note("server") for station in stations):
        for station in stations:
            station.sync.step(0.001)


def fleet() -> list[Figure]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with _served() as (study, cards, processes):
        stations = [_Station(study, f"s{number}", cards / f"s{number}") for number in range(STATIONS)]
        _connect(stations)
        began, taken, backlog, busy = time.monotonic(), 0, [], [-sum(process.cpu_times()[:2]) for process in processes]
        while (now := time.monotonic() - began) < SECONDS:
            for station in stations:
                while taken < (time.monotonic() - began) * STATIONS / INTERVAL:
                    stations[taken % STATIONS].collect()
                    taken += 1
                station.sync.step(0)
            if now > len(backlog):
                backlog.append((now, sum(station.files_waiting() for station in stations)))
                for station in stations[len(backlog) % 10 :: 10]:
                    files = station.journal.delivered_files(1000)
                    for file in files:
                        station.journal.path_of(file).unlink()
                    station.journal.set_file([file.id for file in files], "deleted")
            time.sleep(max(0, began + now + 0.1 - time.monotonic()))
        busy = [(before + sum(process.cpu_times()[:2])) / now for before, process in zip(busy, processes, strict=True)]
        stored = sum(1 for _ in study.media.rglob("*.jpg"))
    times, waiting = np.array(backlog[len(backlog) // 6 :]).T
    return [
        Figure("pictures stored a second, of 50 taken", stored / now, least=48.5),
        Figure("growth of the whole fleet's backlog, pictures a second", np.polyfit(times, waiting, 1)[0], most=0.25),
        Figure("its largest backlog, in seconds of collecting", waiting.max() * INTERVAL / STATIONS),
        Figure("cores used by the server", busy[0]),
        Figure("cores used by Mosquitto", busy[1]),
    ]


def slow_link() -> list[Figure]:
    pictures, cuts, rate = 30, 4, 2e6
    with _served() as (study, cards, _), BadLink(study, rate, 0.3) as link:
        _connect([station := _Station(study, "ridge", cards / "ridge", link.port)])

        def deliver(cut_at: list[int]) -> tuple[float, int]:
            for _ in range(pictures):
                station.collect()
            began, before = time.monotonic(), link.chunk_bytes_up
            while waiting := station.files_waiting():
                station.sync.step()
                if cut_at and waiting <= cut_at[0]:
                    cut_at.pop(0)
                    link.cut()
            return time.monotonic() - began, link.chunk_bytes_up - before

        seconds, plain = deliver([])
        _, with_cuts = deliver([pictures - 6 * (1 + cut) for cut in range(cuts)])
    return [
        Figure(
            "media's share of a 2 Mbit/s link with a 300 ms round trip",
            8 * pictures * PICTURE_BYTES / seconds / rate,
            least=0.8,
        ),
        # The window is full once it has reached its size, so it may hold one chunk more.
        Figure(
            "kB sent again for each cut",
            (with_cuts - plain) / cuts / 1000,
            most=round((WINDOW_BYTES + CHUNK_BYTES) / 1000),
        ),
    ]


def _ingest_rate(study: Study, boots: list[str], with_files: bool) -> float:
    """Records a second. Ten stations' arrive together: the present moment's, or full batches of a backlog."""
    spent, count = 0.0, 0
    for _ in range(30 if with_files else 8):
        moments = {
            f"new{number}": [_moment(boot) for _ in range(1 if with_files else 28)] for number, boot in enumerate(boots)
        }
        batches = [
            (
                name,
                Batch(
                    records=[
                        record.model_dump(mode="json") for picture, _, reads in own for record in (picture, *reads)
                    ]
                ),
            )
            for name, own in moments.items()
        ]
        chunks = [
            (name, Chunk(picture.id, at, content[at : at + CHUNK_BYTES]))
            for name, own in moments.items()
            for picture, content, _ in own[:with_files]
            for at in range(0, len(content), CHUNK_BYTES)
        ]
        began = time.perf_counter()
        count += sum(len(receipt.stored) for _, receipt, _ in storing.store_batches(study, batches))
        storing.store_chunks(study, chunks)
        spent += time.perf_counter() - began
    return count / spent


def large_ingest() -> list[Figure]:
    large, figures, boots = large_study(), [], [uuid.uuid4().hex for _ in range(10)]
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        full = Study(Path(shutil.copytree(large.folder, Path(name, "full"), ignore=shutil.ignore_patterns("media"))))
        empty = study_in(Path(name))
        os.sync()
        for what, with_files in (("records with their pictures", True), ("a backlog of records alone", False)):
            rates = np.median(
                [[_ingest_rate(target, boots, with_files) for target in (empty, full)] for _ in range(3)], 0
            )
            figures.append(Figure(f"{what}, a second, in an empty study", rates[0]))
            figures.append(
                Figure(
                    "  the share of that with 10 million reads and 1 million pictures", rates[1] / rates[0], least=0.5
                )
            )
    return figures
