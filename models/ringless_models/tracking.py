"""Following birds from picture to picture, so that a visit gets one identity by vote."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ringless_models.boxes import overlaps, pair_off
from ringless_models.gallery import Gallery, unit
from ringless_models.recogniser import Sighting
from ringless_shared.records import UNKNOWN, Verdict

_CONTINUOUS_SECONDS = 0.5
"""Between frames this close, a bird cannot leave and another take its place."""

_LEAST_LIKENESS = 0.3
_NEARLY = 0.7
"""A picture may join a named visit when it scores this share of the threshold for that name."""


@dataclass
class Track:
    """`origin` is what the caller passed with the picture that began it, `place` the bird's index there."""

    number: int
    origin: Any
    place: int
    start: float
    end: float
    last: Sighting
    pictures: int
    scores: np.ndarray
    look: np.ndarray

    def verdict(self, gallery: Gallery) -> Verdict:
        return gallery.verdict(self.scores / self.pictures)


class Tracker:
    def __init__(self, gallery: Gallery, gap: float) -> None:
        self._gallery = gallery
        self._gap = gap
        self._begun = 0
        self.open: list[Track] = []

    def close(self, time: float = np.inf) -> list[Track]:
        """Remove and return the tracks whose bird has by `time` been gone for longer than the gap."""
        ended = [track for track in self.open if time - track.end > self._gap]
        self.open = [track for track in self.open if time - track.end <= self._gap]
        return ended

    def see(self, time: float, sightings: list[Sighting], origin: Any = None) -> list[Track]:
        """The track of each sighting. Call `close(time)` first."""
        merit = np.array([[self._merit(track, time, seen) for track in self.open] for seen in sightings])
        pairs = dict(pair_off(merit.reshape(len(sightings), len(self.open)), _LEAST_LIKENESS))
        tracks = []
        for place, seen in enumerate(sightings):
            if place in pairs:
                track = self.open[pairs[place]]
                track.end, track.last, track.pictures = time, seen, track.pictures + 1
                track.scores, track.look = track.scores + seen.scores, track.look + seen.look
            else:
                self._begun += 1
                track = Track(self._begun, origin, place, time, time, seen, 1, seen.scores, seen.look)
                self.open.append(track)
            tracks.append(track)
        return tracks

    def _merit(self, track: Track, time: float, seen: Sighting) -> float:
        likeness = float(unit(track.look) @ seen.look)
        overlap = float(overlaps(track.last.box, seen.box)[0, 0])
        if time - track.end <= _CONTINUOUS_SECONDS and overlap >= 0.3:
            return 2 + overlap + max(0, likeness)
        so_far, threshold = track.scores / track.pictures, self._gallery.threshold
        if len({track.verdict(self._gallery).individual, seen.verdict.individual} - {UNKNOWN}) == 2:
            return 0
        for named, other in ((so_far, seen.scores), (seen.scores, so_far)):
            if named.max() >= threshold and other[named.argmax()] < _NEARLY * threshold:
                return 0
        # Birds take turns on one perch, so after a gap the place only breaks ties.
        return likeness + 0.2 * overlap if likeness >= _LEAST_LIKENESS else 0
