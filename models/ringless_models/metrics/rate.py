"""A share, with the counts behind it."""

import numpy as np

from ringless_shared.frozen import Frozen


class Rate(Frozen):
    hits: int
    of: int

    @classmethod
    def count(cls, hits: np.ndarray) -> "Rate":
        return cls(hits=int(hits.sum()), of=len(hits))

    @property
    def share(self) -> float:
        return self.hits / max(1, self.of)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        from scipy.stats import binomtest

        return tuple(binomtest(self.hits, self.of).proportion_ci(method="wilson")) if self.of else (0, 1)
