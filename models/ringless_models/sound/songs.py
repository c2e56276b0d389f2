"""Telling when several recorders heard the same call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

CLOCK_SECONDS = 2.0
"""How far apart two recorders' clocks, and the sound's travel, may put one call."""


@dataclass(frozen=True)
class Hearing:
    """One recorder's hearing of a call. `song` is the user's name for the call, and `start` is in UTC seconds."""

    recorder: str | None
    start: float | None
    seconds: float
    song: str | None = None


def same_songs(hearings: Sequence[Hearing], alike: Callable[[int, int], bool]) -> np.ndarray:
    """For each hearing, the index of the first of its song.

    Hearings with no `song` are one if they are `alike`, on different recorders, and at the same time. The closest in
    time are joined first, and a song never has two hearings from one recorder.
    """
    songs: dict[object, list[int]] = {}
    for index, hearing in enumerate(hearings):
        songs.setdefault(hearing.song or index, []).append(index)
    of = {index: members for members in songs.values() for index in members}
    timed = sorted(
        (hearing.start, index)
        for index, hearing in enumerate(hearings)
        if hearing.start is not None and not hearing.song
    )
    pairs = []
    for place, (start, index) in enumerate(timed):
        reach = CLOCK_SECONDS + hearings[index].seconds / 2
        for later in range(place + 1, len(timed)):
            if timed[later][0] - start > reach:
                break
            pairs.append((timed[later][0] - start, index, timed[later][1]))
    for _, first, second in sorted(pairs):
        recorders = [hearings[member].recorder for member in of[first] + of[second]]
        if len(set(recorders)) == len(recorders) and alike(first, second):
            joined = of[first] + of[second]
            of |= dict.fromkeys(joined, joined)
    return np.array([min(of[index]) for index in range(len(hearings))], int)


def clearest(songs: np.ndarray, snrs: np.ndarray) -> np.ndarray:
    """For each hearing, the index of its song's best."""
    order = np.argsort(-snrs, kind="stable")
    names, first = np.unique(songs[order], return_index=True)
    return order[first][np.searchsorted(names, songs)]
