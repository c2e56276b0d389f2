"""Flocks: runs of visits at one station with no lull longer than the flock gap."""

from dataclasses import dataclass


@dataclass(slots=True)
class Flock[Member]:
    start: float
    end: float
    members: list[Member]


def gather[Member](flocks: list[Flock[Member]], later: Flock[Member], gap: float) -> None:
    """Add a visit, or the next day's flock, to a station's flocks. They must come in order of their starts."""
    if flocks and later.start - flocks[-1].end <= gap:
        flocks[-1].end = max(flocks[-1].end, later.end)
        flocks[-1].members += later.members
    else:
        flocks.append(later)
