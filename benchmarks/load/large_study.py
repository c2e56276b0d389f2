"""A simulated season: 20 stations for 180 days, with 10 million reads and 1 million pictures of 200 birds.

It has the demo's bundles. Every picture's row points at one file.
"""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import date, datetime, timedelta

import numpy as np

from benchmarks.harness import WORK, once, ringless
from ringless_server.db.changed_days import touch_all
from ringless_server.demo.season import tag_of
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deployed
from ringless_server.monitoring.digest import digest_days
from ringless_server.study.folder import Study

STATIONS, DAYS, BIRDS, VISITS_A_DAY, PICTURES_A_VISIT, READS_A_PICTURE = 20, 180, 200, 56, 5, 10
FIRST_DAY = date(2025, 6, 1)


def demo_study() -> Study:
    (folder := WORK / "demo").mkdir(parents=True, exist_ok=True)
    if not (folder / "done").exists():
        shutil.rmtree(folder)
    once(folder / "done", lambda: ringless("demo", "--folder", folder))
    return Study(folder / "study")


def _day(db: sqlite3.Connection, study: Study, number: int, day: date, file: tuple[str, str, int], bundle: str) -> None:
    random, station = np.random.default_rng([number, day.toordinal()]), f"site{number}"
    boot, dawn = random.bytes(16).hex(), datetime(day.year, day.month, day.day, 6, tzinfo=study.zone).timestamp()
    rows: dict[str, list[tuple[object, ...]]] = {"reads": [], "pictures": [], "identifications": [], "visits": []}
    for start in np.cumsum(15 + random.exponential(1200, VISITS_A_DAY) * (random.random(VISITS_A_DAY) < 0.6)).tolist():
        # The demo's own birds are among them, at the first stations.
        tag = tag_of(1 + (10 * number + int(random.integers(30))) % BIRDS)
        said = tag if random.random() < 0.9 else "unknown" if random.random() < 0.8 else tag_of(1)
        verdict = {"individual": said, "nearest": tag, "score": 0.8}
        birds = json.dumps([{"box": [60, 40, 200, 180], "found": float(random.uniform(0.6, 1)), "verdict": verdict}])
        for step in range(PICTURES_A_VISIT * READS_A_PICTURE):
            key, at = f"{boot[:10]}{int(start):08x}{random.bytes(7).hex()}", start + step / 5
            rows["reads"].append((key, station, dawn + at, boot, at, tag))
        for step in range(PICTURES_A_VISIT):
            key, at = random.bytes(16).hex(), start + 0.1 + 2 * step
            rows["pictures"].append((key, station, dawn + at, boot, at, str(day), tag, *file, dawn + at))
            rows["identifications"].append((random.bytes(16).hex(), station, key, bundle, birds))
        rows["visits"].append(
            (random.bytes(16).hex(), station, dawn + start + 0.1, boot, start + 0.1, bundle, said, tag, tag, str(day))
        )
    stamp = "id, station, utc, boot, monotonic"
    fixed = {
        "reads": (f"{stamp}, tag, synchronised", "1"),
        "pictures": (
            f"{stamp}, day, tag, path, sha256, size, arrived, synchronised, trigger, cropped, perch",
            "1, 'tag', 0, '[0,0,1,1]'",
        ),
        "identifications": ("id, station, picture, bundle, birds", ""),
        "visits": (
            f"{stamp}, bundle, individual, nearest, tag, day, synchronised, seconds, gap, pictures, score",
            "1, 8, 5, 5, 0.8",
        ),
    }
    for table, (columns, constants) in fixed.items():
        values = ", ".join(filter(None, [*"?" * len(rows[table][0]), constants]))
        db.executemany(f"INSERT INTO {table} ({columns}) VALUES ({values})", rows[table])


def large_study(days: int = DAYS) -> Study:
    folder = WORK / f"season-{days}"

    def build() -> float:
        shutil.rmtree(folder, ignore_errors=True)
        study = Study(shutil.copytree(demo_study().folder, folder / "study", ignore=shutil.ignore_patterns("work")))
        for number in range(STATIONS):
            add_station(study, f"site{number}", latitude=50 + number / 100, longitude=8)
        print(f"Making a study of {days} days", file=sys.stderr)
        with closing(sqlite3.connect(study.folder / "study.sqlite")) as db, db:
            db.execute("PRAGMA cache_size = -1000000")
            file = db.execute("SELECT path, sha256, size FROM pictures WHERE tag IS NOT NULL").fetchone()
            beat = "SELECT heartbeat, last_seen FROM stations WHERE name = 'north'"
            db.execute(f"UPDATE stations SET (heartbeat, last_seen) = ({beat}) WHERE heartbeat IS NULL")
            bundle = str(deployed(study))
            for day in range(days):
                for number in range(STATIONS):
                    _day(db, study, number, FIRST_DAY + timedelta(day), file, bundle)
        with study.store.begin() as connection:
            touch_all(connection)
        began = time.perf_counter()
        digest_days(study)
        study.store.dispose()
        return time.perf_counter() - began

    once(folder / "digested", build)
    return Study(folder / "study")
