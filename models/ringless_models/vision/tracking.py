"""Following birds from picture to picture, so that a visit gets one identity by vote.

A track follows whatever bird stands in a place. Birds take turns on a perch between two pictures, so a
finished track is cut into visits wherever its scores show, beyond one odd picture, that the bird changed.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ringless_models.gallery import Gallery, unit
from ringless_models.vision.boxes import overlaps, pair_off
from ringless_models.vision.recogniser import Sighting
from ringless_shared.records import UNKNOWN, Verdict

_CONTINUOUS_SECONDS = 0.5
"""Between frames this close, a bird cannot leave and another take its place."""

_CHANGE = 0.3
"""How much score, summed over pictures, a change of bird must gain to be believed."""

_LEAST_LIKENESS = 0.2
_LONGEST_SECONDS = 600


@dataclass(frozen=True)
class Step:
    """`origin` is what the caller passed with the picture, and `place` the bird's index in it."""

    time: float
    origin: Any
    place: int
    sighting: Sighting


@dataclass(frozen=True)
class Track:
    steps: list[Step]
    verdict: Verdict


def mean_projection(steps: list[Step]) -> np.ndarray:
    return unit(np.sum([step.sighting.projected for step in steps], 0))


class Tracker:
    def __init__(self, gallery: Gallery, gap: float) -> None:
        self._gallery = gallery
        self._gap = gap
        self.open: list[list[Step]] = []

    def close(self, time: float = np.inf) -> list[Track]:
        """The visits of the tracks that have by `time` been empty for longer than the gap, or have lasted too long."""
        ended = [time - track[-1].time > self._gap or time - track[0].time > _LONGEST_SECONDS for track in self.open]
        visits = [visit for track, over in zip(self.open, ended, strict=True) if over for visit in self._cut(track)]
        self.open = [track for track, over in zip(self.open, ended, strict=True) if not over]
        return visits

    def see(self, time: float, sightings: list[Sighting], origin: object = None) -> None:
        """Call `close(time)` first."""
        merit = np.array([[_merit(track, time, sighting) for track in self.open] for sighting in sightings])
        pairs = dict(pair_off(merit.reshape(len(sightings), len(self.open)), 0))
        for place, sighting in enumerate(sightings):
            if place not in pairs:
                self.open.append([])
            self.open[pairs.get(place, -1)].append(Step(time, origin, place, sighting))

    def _cut(self, track: list[Step]) -> list[Track]:
        """The best run of identities by Viterbi's algorithm, where `unknown` always scores the threshold."""
        scores = np.array([[*step.sighting.scores, self._gallery.threshold] for step in track])
        # Frames of a video repeat each other, so a second's worth counts as one picture.
        weights = np.diff([step.time for step in track], prepend=-np.inf).clip(0.05, 1)
        weights[0] = weights[:2][-1]
        totals, came_from = np.zeros(scores.shape[1]), []
        for gains in scores * weights[:, None]:
            changed = totals.max() - _CHANGE
            came_from.append(np.where(totals >= changed, np.arange(len(totals)), totals.argmax()))
            totals = np.maximum(totals, changed) + gains
        path = [int(totals.argmax())]
        for earlier in came_from[:0:-1]:
            path.append(int(earlier[path[-1]]))
        runs = groupby(zip(path[::-1], track, strict=True), lambda pair: pair[0])
        return [
            Track(steps, self._gallery.verdict(np.mean([step.sighting.scores for step in steps], 0)))
            for steps in ([step for _, step in run] for _, run in runs)
        ]


def _merit(track: list[Step], time: float, sighting: Sighting) -> float:
    """How well a bird continues a track; below zero, it cannot."""
    last = track[-1]
    likeness = float(mean_projection(track[-5:]) @ sighting.projected)
    overlap = float(overlaps(last.sighting.box, sighting.box)[0, 0])
    if time - last.time <= _CONTINUOUS_SECONDS and overlap >= 0.3:
        return 4 + overlap + likeness
    # Scores cannot tell two strangers apart, and a bird in another place may well be another bird.
    strangers = last.sighting.verdict.individual == sighting.verdict.individual == UNKNOWN
    if likeness < _LEAST_LIKENESS and (strangers or overlap == 0):
        return -1
    return 1 + likeness + 0.2 * overlap
