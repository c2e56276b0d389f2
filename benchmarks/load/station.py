"""The real daemons, with every model loaded."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import soundfile
from PIL import Image

from benchmarks.drawn import BIRDS, FIRST_DAY, drawn_study
from benchmarks.harness import Figure, copy_of, ringless, wait_for
from ringless_device.hardware.clock import SystemClock
from ringless_device.simulated.daemons import Daemons
from ringless_device.simulated.reader import REPEAT_SECONDS, SimulatedReader
from ringless_device.simulated.replay import simulated_station
from ringless_device.simulated.script import write_script
from ringless_device.simulated.tape import load_tape
from ringless_device.storage.journal import Journal
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_server.db import schema
from ringless_server.demo.drawing import draw_picture
from ringless_server.demo.listening import MIDNIGHT, PAPAROA
from ringless_server.demo.night import record_night
from ringless_server.demo.processes import running
from ringless_server.demo.season import draw_season, tag_of
from ringless_server.fleet.credentials import add_station
from ringless_server.study.folder import Study
from ringless_shared.records import WHOLE_PICTURE, Picture

_SECONDS = 90
_UNIT = Path(__file__).parents[2] / "systemd/station/ringless-station@.service"


def megabytes(pids: Iterable[int]) -> float:
    """What the processes hold between them. A library counts once, and in full, whoever else has it open."""
    own, files = 0, defaultdict(int)
    for pid in pids:
        for part in psutil.Process(pid).memory_maps():
            own += part.anonymous
            files[part.path] = max(files[part.path], part.rss - part.anonymous)
    return (own + sum(files.values())) / 1e6


@contextmanager
def _served() -> Iterator[tuple[Study, Path]]:
    with tempfile.TemporaryDirectory() as name:
        study = copy_of(drawn_study(), Path(name))
        ringless("deploy", "--study", study.folder)
        with running("ringless_server", "serve", "--study", study.folder, log=Path(name, "server.log")):
            # The daemons get what their units give them.
            (given,) = re.findall("Environment=(.*)", _UNIT.read_text())
            with patch.dict(
                os.environ, (variable.split("=") for variable in given.split()), GPIOZERO_PIN_FACTORY="mock"
            ):
                yield study, Path(name)


@contextmanager
def _apart() -> Iterator[int]:
    """A core that this process and the server keep off."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores - {max(cores)} or cores)
    try:
        yield max(cores)
    finally:
        os.sched_setaffinity(0, cores)


def _sound_card(folder: Path, stack: ExitStack) -> None:
    if not shutil.which("pulseaudio"):
        raise SystemExit(
            "This row needs pulseaudio, libasound2-plugins and libportaudio2, to stand in for a microphone."
        )
    (folder / ".asoundrc").write_text("pcm.!default { type pulse }")
    os.environ.update(HOME=str(folder), XDG_RUNTIME_DIR=str(folder), PULSE_SERVER=f"unix:{folder}/pulse")
    modules = ["module-sine-source", f"module-native-protocol-unix socket={folder}/pulse auth-anonymous=1"]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)]
    stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).terminate)


def _waiting_pictures(journal: Journal, file: Path, count: int) -> list[Picture]:
    """Records for the journal, whose files are in place."""
    jpeg = file.read_bytes()
    stamp, facts = SystemClock(journal.folder).now(), {"tag": None, "cropped": False, "perch": WHOLE_PICTURE}
    facts |= {"trigger": "motion", "sha256": hashlib.sha256(jpeg).hexdigest(), "size": len(jpeg)}
    # Visits of ten pictures, in an earlier boot.
    earlier = stamp.model_copy(update={"boot": uuid.uuid4().hex, "utc": stamp.utc - 10**5})
    pictures = [Picture(id=uuid.uuid4().hex, stamp=earlier.after(2 * n + n // 10 * 30), **facts) for n in range(count)]
    for path in map(journal.path_of, pictures):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(file)
    return pictures


def _backlog(journal: Journal, folder: Path) -> None:
    """More than recognition can get through."""
    pictures, stamp = _waiting_pictures(journal, folder / "view.jpg", 9000), SystemClock(journal.folder).now()
    night = read_clip(record_night(folder / "night", 9, MIDNIGHT, [1, 2, 3, 4], 2)[0]).cut(0, 60)
    flac = Clip(night.at(24_000), 24_000).encoded()
    for _ in range(200):
        journal.add_sound(flac, False, purpose="recording", stamp=stamp, take=uuid.uuid4().hex, offset=0, seconds=60)
    journal.add(*pictures)


def _used(pids: Iterable[int]) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def _start(stack: ExitStack, settings: Path, journal: Journal, *names: str) -> dict[str, int]:
    options, log = ["--settings", settings, "--data", journal.folder], journal.folder.with_suffix(".log")
    return {name: stack.enter_context(running("ringless_device", name, *options, log=log)).pid for name in names}


def daemon_seconds(files: list[Path]) -> float:
    """The recogniser daemon's processor time for a picture, its journal's included."""
    with _served() as (study, folder), ExitStack() as stack:
        settings, journal = add_station(study, "oak"), Journal(folder / "card")
        pids = _start(stack, settings, journal, "recogniser").values()
        with ExitStack() as briefly:
            _start(briefly, settings, journal, "sync")
            wait_for(lambda: journal.note("running"), "the bundle")
        pictures, before = [picture for file in files for picture in _waiting_pictures(journal, file, 20)], _used(pids)
        journal.add(*pictures)
        wait_for(lambda: journal.counts().get("identification") == len(pictures), "the identifications")
        return (_used(pids) - before) / len(pictures)


def idle() -> list[Figure]:
    """A tag station's four daemons, with a bundle loaded, watching a still view for a minute."""
    with _served() as (study, folder), ExitStack() as stack:
        Image.new("RGB", (1920, 1080), "olive").save(folder / "view.jpg")
        hardware = {"reader": {"port": str(folder / "usb")}, "camera": {"simulated": str(folder / "view.jpg")}}
        journal, _reader = Journal(folder / "card"), SimulatedReader(folder / "usb")
        daemons = _start(
            stack, add_station(study, "oak", **hardware), journal, "reader", "camera", "recogniser", "sync"
        )
        wait_for(lambda: journal.note("running") and journal.note("reader"), "the bundle")
        before = {name: _used([pid]) for name, pid in daemons.items()}
        time.sleep(60)
        shares = {name: (_used([pid]) - before[name]) / 60 for name, pid in daemons.items()}
    each = [Figure(f"  {name}", share) for name, share in shares.items()]
    return [Figure("share of one core", sum(shares.values()), most=0.05), *each]


def full_load() -> list[Figure]:
    """All five daemons share one core, in real time, with a 1080p camera and a bird that never leaves."""
    with _apart() as core, _served() as (study, folder), ExitStack() as stack:
        view = Image.fromarray(draw_picture(0, [1], np.random.default_rng(0))[0]).resize((1920, 1080))
        view.save(folder / "view.jpg", quality=90)
        hardware = {"reader": {"port": str(folder / "usb")}, "camera": {"simulated": str(folder / "view.jpg")}}
        file = add_station(study, "oak", roles=["tag", "listening"], microphone={"schedule": "always"}, **hardware)
        journal, reader = Journal(folder / "card"), SimulatedReader(folder / "usb")
        _sound_card(folder, stack)
        daemons = {}
        for name in ("reader", "camera", "recorder", "recogniser", "sync"):
            daemons |= _start(stack, file, journal, name)
            os.sched_setaffinity(daemons[name], [core])
        wait_for(lambda: journal.note("listening_with") and journal.note("reader"), "the bundle")
        _backlog(journal, folder)

        began, sent, peak = time.monotonic(), round(_SECONDS / REPEAT_SECONDS), 0.0
        used = -_used(daemons.values())
        for turn in range(sent):
            time.sleep(max(0, began + turn * REPEAT_SECONDS - time.monotonic()))
            reader.send(tag_of(1))
            peak = max(peak, megabytes(daemons.values())) if turn % 3 == 0 else peak
        used += _used(daemons.values())
        each = [Figure(f"  {name} alone, MB", megabytes([pid])) for name, pid in daemons.items()]
        waiting, scanned = journal.backlog()[1], journal.counts().get("call", 0)
        time.sleep(2)
        pictures = schema.pictures
        wait_for(lambda: not journal.unsent_records(1), "the records")
        with study.store.connect() as connection:
            times = np.sort(
                [row.monotonic for row in connection.execute(pictures.select().where(pictures.c.tag != ""))]
            )
        late = np.abs(times - times[0] - 2 * np.arange(len(times)))
        return [
            Figure("all daemons together at their peak, MB", peak, most=300),
            *each,
            Figure("share of the core in use", used / _SECONDS, least=0.8),
            Figure("pictures still awaiting recognition at the end", waiting, least=100),
            Figure("calls found and named meanwhile", scanned, least=1),
            Figure(f"reads lost, of {sent}", sent - journal.counts()["read"], most=0),
            Figure("pictures taken", len(times), least=_SECONDS // 2),
            Figure("the picture furthest from the 2 s beat, ms", 1000 * late.max(), most=100),
        ]


def _own_megabytes(*names: str) -> float:
    """Of these children, without their libraries, which the kernel may drop and so hide a leak."""
    held = (child.memory_info() for child in psutil.Process().children() if set(names) & set(child.cmdline()))
    return sum(memory.rss - memory.shared for memory in held) / 1e6


def _growth(what: str, days: list[float]) -> list[Figure]:
    """The first week lets caches fill. A leak of 5 MB in the three weeks after would be 45 MB in a season."""
    first, last = max(days[len(days) // 6 : len(days) // 3]), max(days[-len(days) // 6 :])
    return [
        Figure(f"{what}: MB at the month's end", last),
        Figure(f"{what}: MB gained in its last 20 days", last - first, most=5),
    ]


def month() -> list[Figure]:
    """Thirty days of 80 pictures, and thirty nights of 60 calls, delivered as they go."""
    with _served() as (study, folder):
        listing = draw_season(folder / "month", 0, [*BIRDS, 101], [FIRST_DAY + timedelta(day) for day in range(30)], 8)
        acts, seeing = write_script([listing], None), []
        with simulated_station(add_station(study, "oak"), folder / "oak", acts[0].start) as station:
            station.await_bundle()
            for first in range(0, len(acts), len(acts) // 30):
                list(station.play(acts[first : first + len(acts) // 30], tags=True))
                station.await_delivery()
                seeing.append(_own_megabytes("ringless_device"))
        return _growth("camera station", seeing) + _nights(study, folder)


def _nights(study: Study, folder: Path) -> list[Figure]:
    """The recorder runs ahead of the others, so each is followed through its own month."""
    night, _ = record_night(folder / "night", 9, MIDNIGHT, [1, 2, 3, 4, 101], 12)
    nights = [folder / f"SITE_{MIDNIGHT + timedelta(day):%Y%m%d_%H%M%S}.flac" for day in range(30)]
    for file in nights:
        file.symlink_to(night)
    load_tape(folder, nights, 0)
    journal, a_night = Journal(folder / "gully"), soundfile.info(night).duration // 60 + 1
    recording, scanning = defaultdict[float, float](float), defaultdict[float, float](float)
    with Daemons(add_station(study, "gully", **PAPAROA), journal, folder, ["recogniser", "sync"]) as daemons:
        daemons.wait(lambda: journal.note("listening_with") is not None, "for a bundle")
        daemons.start("recorder")
        while daemons.processes["recorder"].poll() is None or journal.unscanned():
            recorded = journal.counts().get("recording", 0)
            day, scanned_day = recorded // a_night, (recorded - journal.unscanned()) // a_night
            scanning[scanned_day] = max(scanning[scanned_day], _own_megabytes("recogniser", "sync"))
            with suppress(psutil.Error):
                recording[day] = max(recording[day], _own_megabytes("recorder"))
            time.sleep(0.2)
    return _growth("recorder", list(recording.values())) + _growth("scanning and sync", list(scanning.values()))
