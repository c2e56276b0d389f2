"""From calls' features to numbered birds, by either method."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ringless_models.clustering.census import Census
from ringless_models.clustering.lamda import UNASSIGNED, Lamda
from ringless_shared.errors import RinglessError

Method = Literal["consensus", "lamda"]


@dataclass(frozen=True)
class Count:
    """Of one kind of call. Birds are numbered on from those of the kinds before.

    `rows` are its calls' places in the result. A call that is UNASSIGNED in `birds` still has a `nearest`, which for
    LAMDA may be a cluster that validation rejected. LAMDA gives no interval.
    """

    kind: str
    rows: np.ndarray
    features: np.ndarray
    birds: np.ndarray
    nearest: np.ndarray
    confidence: np.ndarray
    interval: tuple[int, int] | None

    @property
    def numbers(self) -> list[int]:
        return sorted(set(self.birds.tolist()) - {UNASSIGNED})

    def __str__(self) -> str:
        count, unplaced = len(self.numbers), int((self.birds == UNASSIGNED).sum())
        spread = " (plausibly {} to {})".format(*self.interval) if self.interval else ""
        birds = "1 bird" if count == 1 else f"{count} birds"
        line = f"{birds}{spread} in {len(self.rows)} calls; {unplaced} could not be placed."
        return f"{self.kind}: {line}" if self.kind else line


def count_birds(kinds: np.ndarray, features: list[np.ndarray], method: Method, measured: bool) -> list[Count]:
    """Each kind is counted apart. `measured` features come in their own units; others are embeddings."""
    counts, first = [], 1
    for kind in np.unique(kinds).tolist():
        rows = np.flatnonzero(kinds == kind)
        own = np.stack([features[row] for row in rows])
        if method == "lamda":
            lamda = Lamda().fit(own)
            # The clusters that validation keeps get the first numbers.
            numbers = np.argsort(np.argsort(~lamda.confident_, kind="stable"))
            placed, nearest, interval = lamda.labels_ != UNASSIGNED, numbers[lamda.clusters_], None
            confidence = (1 + np.tanh(lamda.decision_function(own).max(1) / 2)) / 2
        else:
            census = Census(embeddings=not measured).fit(own)
            if census.at_limit_:
                raise RinglessError(
                    f"there are {census.count_} birds or more in these calls, and one census counts up to about 1,000. "
                    "Count each site by itself."
                )
            placed, nearest, interval = census.labels_ != UNASSIGNED, census.nearest_, census.interval_
            confidence = census.agreement_
        birds = np.where(placed, nearest + first, UNASSIGNED)
        counts.append(Count(kind, rows, own, birds, nearest + first, confidence, interval))
        first += int(nearest.max()) + 1
    return counts


class Placement(NamedTuple):
    """A call's bird if it has one, the nearest bird, and how sure that is. It is empty for a call that is left out."""

    cluster: int | None = None
    nearest: int | None = None
    confidence: float | None = None


def placements(counts: list[Count]) -> dict[int, Placement]:
    """By row."""
    return {
        int(row): Placement(None if bird == UNASSIGNED else int(bird), int(nearest), float(sure))
        for count in counts
        for row, bird, nearest, sure in zip(count.rows, count.birds, count.nearest, count.confidence, strict=True)
    }
