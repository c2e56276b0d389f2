"""From a score, which means something only within its bundle, to a probability, which means the same in all."""

import math

from ringless_shared.frozen import Frozen

STRANGERS_SHARE = 0.2
"""The share of visitors that the probability takes to be strangers."""

NEARLY_ONE = 1 - 1e-6


class Odds(Frozen):
    """The log odds that the nearest match is right, as a line in Fisher's z of the score."""

    slope: float
    intercept: float

    def probability(self, score: float) -> float:
        z = math.atanh(max(-NEARLY_ONE, min(score, NEARLY_ONE)))
        return (1 + math.tanh((self.slope * z + self.intercept) / 2)) / 2
