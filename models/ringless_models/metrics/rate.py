"""A share, with the counts behind it and an interval that allows for one bird's pictures on one day being alike."""

import numpy as np

from ringless_shared.frozen import Frozen

_Z = 1.959963984540054
_LEAST_CORRELATION = 0.5
"""Between the outcomes of one bird on one day. It is assumed, as a sample with no mistakes in it cannot show it."""

_LEAST_GROUPS = 3


def _groupings(individuals: np.ndarray, days: np.ndarray) -> list[np.ndarray]:
    """Each row's number by bird, by day, and by both."""
    bird, day = (np.unique(column, return_inverse=True)[1] for column in (individuals, days))
    return [bird, day, np.unique(bird * len(day) + day, return_inverse=True)[1]]


def independent_cases(individuals: np.ndarray, days: np.ndarray) -> float:
    """The most independent observations that these rows are worth, by Kish's design effect."""
    sizes = np.bincount(_groupings(individuals, days)[-1])
    return float(len(days) / (1 + ((sizes**2).sum() / len(days) - 1) * _LEAST_CORRELATION))


def variance_of_mean(values: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> float:
    """Cluster-robust, by whichever grouping gives the most."""
    sums = [np.bincount(group, values - values.mean()) for group in _groupings(individuals, days)]
    variances = [own.var(ddof=1) * len(own) / len(values) ** 2 for own in sums if len(own) >= _LEAST_GROUPS]
    return float(max([values.var() / len(values), *variances]))


class Rate(Frozen):
    """`effective` is how many independent observations the counts are worth, where that is known."""

    hits: int
    of: int
    effective: float | None = None

    @classmethod
    def count(cls, hits: np.ndarray) -> "Rate":
        return cls(hits=int(hits.sum()), of=len(hits))

    @classmethod
    def by_bird_and_day(cls, hits: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> "Rate":
        if not len(hits):
            return cls.count(hits)
        effective = independent_cases(individuals, days)
        if variance := variance_of_mean(hits.astype(float), individuals, days):
            effective = min(effective, float(hits.var()) / variance)
        return cls(hits=int(hits.sum()), of=len(hits), effective=effective)

    @property
    def share(self) -> float:
        return self.hits / max(1, self.of)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. scipy's takes whole numbers only, which `effective` is not."""
        if not self.of:
            return 0, 1
        count, share = self.effective or self.of, self.share
        middle, reach = share + _Z**2 / 2 / count, _Z * (share * (1 - share) / count + (_Z / 2 / count) ** 2) ** 0.5
        scale = 1 + _Z**2 / count
        return (middle - reach) / scale if self.hits else 0.0, (middle + reach) / scale if share < 1 else 1.0
