"""A seeded schedule of faults, done to a world in which birds keep coming."""

import random
import shutil
import signal
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.audit import audit
from benchmarks.faults.vanishing import vanished_station
from benchmarks.faults.world import RESERVES, World
from ringless_device.hardware.clock import SystemClock
from ringless_server.backup.back_up import back_up
from ringless_server.backup.restore import restore
from ringless_server.fleet.deployments import deploy
from ringless_server.fleet.roster import station_called
from ringless_server.registry.bundles import all_bundles
from ringless_server.study.folder import Study
from ringless_shared.records import Heard, Verdict

ON_MESSAGES = {"repeated message": 16, "reordered message": 16, "damaged chunk": 8, "lost message": 6}
WEIGHTS = ON_MESSAGES | {
    "daemon killed": 12,
    "server killed": 3,
    "broker restarted empty": 2,
    "link cut": 5,
    "link stalled": 5,
    "server away": 2,
    "station vanished": 0.5,
    "server's disk full": 3,
    "card full": 3,
    "card nearly full": 3,
    "clock jump": 8,
    "restore while serving": 0.3,
    "study lost and restored": 0.3,
}
_TAGS = ("011016BA90", "0620000514", "01103F0001")
_PAUSE_SECONDS, _DRAIN_SECONDS = 0.25, 240


@dataclass(frozen=True)
class Outcome:
    faults: Counter[str]
    committed: int
    recordings: int
    delivered_meanwhile: int
    real_disks: bool
    problems: list[str]


def schedule(seed: int, count: int) -> list[str]:
    """Every kind at least once. What elm deletes cannot come back, so the study is lost only before it deletes any."""
    luck = random.Random(seed)
    faults = [*WEIGHTS, *luck.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))]
    halves = {"study lost and restored": 0, "card nearly full": 0.5}
    return sorted(faults, key=lambda fault: halves[fault] + luck.random() / 2 if fault in halves else luck.random())


def _a_call() -> Heard:
    """Each differs, so that one stored for another would be noticed."""
    verdict = Verdict(individual=random.choice(_TAGS), nearest=random.choice(_TAGS), score=random.random())
    start, end, score, snr = sorted(random.random() for _ in range(4))
    return Heard(kind="song", start=start, end=end, score=score, snr=snr, bundle="simulated", verdict=verdict)


class _Run:
    def __init__(self, world: World, seed: int) -> None:
        self._world, self._luck, self._done = world, random.Random(seed), Counter[str]()
        self._collecting, self._ticks = True, 0
        self._problems: list[str] = []

    def _live(self, seconds: float) -> None:
        world, until = self._world, time.monotonic() + seconds
        while time.monotonic() < until:
            world.supervise()
            self._ticks += 1
            for name in RESERVES if self._collecting else ():
                if self._ticks % 3 == 0 and self._ticks % 60 < 36:
                    with suppress(BlockingIOError):
                        world.readers[name].send(_TAGS[self._ticks // 60 % 3])
                if self._ticks % 40 == 0:
                    facts = {
                        "stamp": SystemClock(world.folder).now(),
                        "take": uuid.uuid4().hex,
                        "offset": 0,
                        "seconds": 1,
                    }
                    with suppress(OSError, sqlite3.OperationalError):
                        world.journals[name].add_sound(
                            random.randbytes(300_000), True, purpose="call", call=_a_call(), **facts
                        )
            time.sleep(0.08)

    def _until(self, ready: Callable[[], object], seconds: float = _DRAIN_SECONDS) -> bool:
        deadline = time.monotonic() + seconds
        while not ready() and time.monotonic() < deadline:
            self._live(0.2)
        return bool(ready())

    def _has_heard_to_resend(self, name: str) -> bool:
        with self._world.study.store.connect() as connection:
            return int(self._world.journals[name].note("resent") or 0) >= station_called(connection, name).resend

    def _fill(self, machine: str, leave: int) -> None:
        self._world.fill(machine, leave)
        self._live(self._luck.uniform(0.3, 1.5))
        self._world.fill(machine, None)

    def _restore(self, lost: bool) -> None:
        world = self._world
        back_up(world.study, world.folder / "backup")
        self._live(3)
        if lost:
            world.kill("server serve", "server broker")
            world.study.store.dispose()
            shutil.rmtree(world.study.folder)
        world.study = restore(world.folder / "backup", world.study.folder)[0]

    def _vanish(self) -> None:
        world = self._world
        world.supervise()
        with vanished_station(world.study, world.vanishing, world.processes["server broker"].pid, 3, 4_000_000) as gone:
            if not self._until(gone, 30):
                self._problems.append("the broker kept the connection of a station that had vanished")

    def _do(self, fault: str) -> None:
        world, luck = self._world, self._luck
        if fault in ON_MESSAGES:
            world.link.mishaps.append(fault)
            return
        if fault == "daemon killed":
            world.kill(luck.choice([name for name in world.commands if not name.startswith("server")]))
        elif fault in ("server killed", "broker restarted empty"):
            world.kill("server serve" if fault == "server killed" else "server broker")
            self._live(1.5)
        elif fault == "link cut":
            world.link.cut()
        elif fault == "link stalled":
            world.link.stalled_until = time.monotonic() + luck.uniform(0.2, 2)
        elif fault == "station vanished":
            self._vanish()
        elif fault == "server away":
            (server := world.processes["server serve"]).send_signal(signal.SIGSTOP)
            self._live(luck.uniform(1, 4))
            server.send_signal(signal.SIGCONT)
        elif fault in ("server's disk full", "card full"):
            self._fill("oak" if fault == "card full" else "server", 0)
        elif fault == "card nearly full":
            self._until(lambda: self._has_heard_to_resend("elm"))
            self._fill("elm", RESERVES["elm"] * 900_000)
        elif fault == "clock jump":
            world.set_clock(luck.choice(list(world.disks)), luck.choice([0, 0, 3600, -86_400, 3e7, -1e9]))
        else:
            self._restore(lost=fault == "study lost and restored")
        self._done[fault] += 1

    def run(self, faults: list[str]) -> Outcome:
        world, problems, bundles = self._world, self._problems, all_bundles(self._world.study)
        journals = world.journals.values()
        self._until(lambda: all(journal.note("server") for journal in journals))
        if bundles:
            deploy(world.study, bundles[-1])
        for fault in faults:
            self._do(fault)
            pause = self._luck.expovariate(1 / _PAUSE_SECONDS)
            self._live(0.01 if fault in ON_MESSAGES else pause + 0.01)
        meanwhile = sum(len(world.committed(name)) - world.journals[name].backlog()[0] for name in RESERVES)
        self._until(lambda: not world.link.mishaps)
        self._collecting = False
        for name in [name for name in world.commands if name.endswith(("reader", "camera", "recorder"))]:
            world.kill(name)
            del world.commands[name]
        # Nothing is restarted from here on, so whatever is stuck stays stuck.
        if bundles:
            deploy(world.study, bundles[-1])
            if not self._until(lambda: all(journal.note("running") == bundles[-1].name for journal in journals)):
                problems.append("a station does not run the deployed bundle")
        # Without a recogniser, pictures wait for one for ever.
        waiting = slice(2 if bundles else 1)
        if not self._until(
            lambda: all(
                self._has_heard_to_resend(name) and not any(world.journals[name].backlog()[waiting])
                for name in RESERVES
            )
        ):
            problems.append("a station's backlog never emptied")
        world.kill(*[name for name in world.processes if not name.startswith("server")])
        committed = {name: world.committed(name) for name in RESERVES}
        problems += [f"{name}: {problem}" for name in RESERVES for problem in audit(world.study, name, committed[name])]
        real = all(disk.is_real for disk in world.disks.values())
        bodies = [body for own in committed.values() for body in own]
        recordings = sum('"purpose":"recording"' in body for body in bodies)
        return Outcome(self._done + world.link.done, len(bodies), recordings, meanwhile, real, problems)


def run_faults(
    folder: Path, source: Study, faults: list[str], broker: str, seed: int, bug: str = "", view: Path | None = None
) -> Outcome:
    with ExitStack() as stack:
        return _Run(World(folder, source, view, broker, bug, stack), seed).run(faults)
