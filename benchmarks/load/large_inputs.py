"""Commands at their usual size and far beyond it."""

import hashlib
import tempfile
import uuid
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.drawn import drawn_study
from benchmarks.harness import Figure, copy_of, cost
from ringless_device.storage.journal import Journal
from ringless_models.sound.files import read_clip
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_night
from ringless_server.fleet.credentials import add_station
from ringless_shared.io.tables import write_table
from ringless_shared.records import WHOLE_PICTURE, Picture, Read, Stamp


def _scaling(
    what: str, sizes: tuple[str, str], costs: list[tuple[float, float]], most: tuple[float, float]
) -> list[Figure]:
    (seconds, memory), (more_seconds, more_memory) = costs
    return [
        Figure(f"{what}, {sizes[0]}: seconds", seconds),
        Figure(f"{what}, {sizes[1]}: seconds", more_seconds, most=round(most[0] * seconds, 1)),
        Figure(f"{what}, {sizes[0]}: MB", memory),
        Figure(f"{what}, {sizes[1]}: MB", more_memory, most=round(most[1] * memory)),
    ]


def long_night() -> list[Figure]:
    study, costs = drawn_study(), []
    with tempfile.TemporaryDirectory() as name:
        minute = read_clip(record_night(Path(name), 9, MIDNIGHT, [1, 2, 3, 4], 2)[0]).cut(0, 60)
        for minutes in (1, 720):
            with soundfile.SoundFile(night := Path(name, "night.wav"), "w", 24_000, 1) as file:
                for _ in range(minutes):
                    file.write(minute.at(24_000))
            costs.append(cost("identify", night, "--csv", Path(name, "who.csv"), "--study", study.folder))
    return _scaling("identify", ("a minute", "12 hours"), costs, (720, 1.15))


def census() -> list[Figure]:
    random, costs = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as name:
        for calls in (2000, 20_000):
            features = random.normal(0, 1, (20, 32))[random.integers(20, size=calls)] + random.normal(
                0, 0.5, (calls, 32)
            )
            write_table(table := Path(name, "features.csv"), [f"f{column}" for column in range(32)], features.tolist())
            costs.append(cost("census", "--features", table, "--csv", Path(name, "birds.csv")))
    return _scaling("census with its report", ("2,000 calls", "20,000 calls"), costs, (10, 3))


def stick() -> list[Figure]:
    jpeg, copying, importing = np.random.default_rng(0).bytes(300_000), [], []
    facts = {"trigger": "tag", "tag": "011016BA90", "cropped": False, "perch": WHOLE_PICTURE, "size": len(jpeg)}
    facts["sha256"] = hashlib.sha256(jpeg).hexdigest()
    for pictures in (1000, 10_000):
        with tempfile.TemporaryDirectory() as name:
            study, journal = copy_of(drawn_study(), Path(name)), Journal(Path(name, "card"))
            start = Stamp(utc=MIDNIGHT.timestamp(), boot=uuid.uuid4().hex, monotonic=0, synchronised=True)
            for number in range(pictures):
                stamp = start.after(60 * number)
                journal.add_picture(Picture(id=uuid.uuid4().hex, stamp=stamp, **facts), jpeg)
                journal.add(*(Read(id=uuid.uuid4().hex, stamp=stamp, tag=facts["tag"]) for _ in range(6)))
            (drive := Path(name, "stick")).mkdir()
            options = ["--settings", add_station(study, "oak"), "--data", journal.folder]
            copying.append(cost("stick", drive, *options, package="ringless_device"))
            importing.append(cost("import", "card", drive, "--study", study.folder))
    sizes = "1,000 pictures", "10,000 pictures"
    return _scaling("onto a stick", sizes, copying, (15, 1.3)) + _scaling("import card", sizes, importing, (15, 1.3))
