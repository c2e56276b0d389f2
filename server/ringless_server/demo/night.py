"""Simulated recordings, written as the files that a user would have."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ringless_models.sound.clip import Clip
from ringless_server.demo.singing import RATE, add, sex_of, sing, wood
from ringless_shared.io import durable
from ringless_shared.io.tables import write_table

type Sing = Callable[[int, Generator], np.ndarray]

_SITES = 4
_GAIN = 0.01


@dataclass(frozen=True)
class Sung:
    bird: int
    start: float
    end: float


def name_of(bird: int) -> str:
    return f"{sex_of(bird)}-{bird}"


def record(
    path: Path, site: int, seconds: float, calls: Iterable[tuple[int, float]], seed: int = 0, sing: Sing = sing
) -> list[Sung]:
    """A FLAC file in which each bird starts to call at its time, from near or far."""
    random, sung = np.random.default_rng([seed, site, *path.name.encode()]), []
    sound = wood(site, seconds, random)
    for bird, start in calls:
        call = sing(bird, random) * 10 ** random.uniform(0, 0.7)
        add(sound, call, start)
        sung.append(Sung(bird, start, start + len(call) / RATE))
    durable.write(path, Clip((_GAIN * sound).astype(np.float32), RATE).encoded())
    return sung


def record_night(
    folder: Path, site: int, start: datetime, birds: Iterable[int], each: int, sing: Sing = sing
) -> tuple[Path, list[Sung]]:
    """One long file, named as a Song Meter would, with a call every eight seconds or so."""
    random = np.random.default_rng([site, each])
    turns = random.permutation(np.repeat(list(birds), each)).tolist()
    calls = [(bird, 8 * turn + random.uniform(2, 4)) for turn, bird in enumerate(turns, 1)]
    path = folder / f"SITE{site}_{start:%Y%m%d_%H%M%S}.flac"
    return path, record(path, site, 8 * len(turns) + 12, calls, sing=sing)


def record_last_season(folder: Path, birds: Iterable[int], each: int, first_night: datetime, sing: Sing = sing) -> None:
    """`calls.csv` lists known birds' calls, `background/` has a folder per site, and `sounds/` one per kind."""
    rows, birds = [], list(birds)
    for bird in birds:
        for turn in range(each):
            name, site = f"calls/{bird}-{turn}.flac", bird // 2 % _SITES
            record(folder / name, site, 5, [(bird, 0.8)], sing=sing)
            moment = first_night + timedelta(days=turn // 2, minutes=10 * bird + 5 * (turn % 2))
            rows.append((name, name_of(bird), sex_of(bird), f"site{site}", moment.isoformat()))
    write_table(folder / "calls.csv", ("file", "individual", "kind", "site", "recorded_at"), rows)
    for site in range(_SITES):
        record(folder / "background" / f"site{site}" / "quiet.flac", site, 30, [])
        record(folder / "sounds" / "noise" / f"{site}.flac", site, 30, [])
    for turn, bird in enumerate(birds * 2):
        record(folder / "sounds" / sex_of(bird) / f"{turn}.flac", turn % _SITES, 12, [(bird, 1 + turn % 7)], sing=sing)
