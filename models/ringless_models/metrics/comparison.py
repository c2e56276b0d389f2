"""Which of two models is better on the same held-out pictures or calls, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from ringless_models.metrics.answers import Answers
from ringless_models.metrics.rate import independent_cases, variance_of_mean

_WORTH_A_SMALLER_MODEL = 0.02
_MOST_TOP1_GIVEN_UP = 0.01
_STILL_TO_GAIN = 1 / 3
"""At most, by training to the end: this share of a network's errors, or of its merit if that is less."""


@dataclass(frozen=True)
class Measured:
    """A model's answers for known birds, and the scores that strangers got from it."""

    known: Answers
    strangers: np.ndarray

    @property
    def merits(self) -> np.ndarray:
        """A wrong answer earns nothing. A right one earns a half, and up to a half more for outscoring strangers."""
        outscored = np.searchsorted(np.sort(self.strangers), self.known.scores) / len(self.strangers)
        return self.known.right * (1 + outscored) / 2


def paired(first: Measured, second: Measured) -> tuple[Measured, Measured]:
    """Both on the pictures or calls that both answered, in the same order."""
    left, right = first.known.hardest, second.known.hardest
    _, here, there = np.intersect1d(left.rows, right.rows, return_indices=True)
    return Measured(left[here], first.strangers), Measured(right[there], second.strangers)


def standard_error(gains: np.ndarray, answers: Answers) -> float:
    """Of the mean gain. One more independent case might have gone the other way, even where none did."""
    cases = independent_cases(answers.individuals, answers.days)
    return (variance_of_mean(gains, answers.individuals, answers.days) + cases**-2) ** 0.5


def advantage(first: Measured, second: Measured) -> tuple[float, float]:
    """The 95% interval of the difference in top-1, for a pair."""
    gains = first.known.right.astype(float) - second.known.right
    reach = 1.96 * standard_error(gains, first.known)
    return max(-1, gains.mean() - reach), min(1, gains.mean() + reach)


def earns_its_place(challenger: Measured, holder: Measured, smaller: bool) -> bool:
    """A trained network must lead by a standard error, since it is the likelier to fail in scenes that it has not met.

    A `smaller` one saves a station's battery, and so need only be shown to be about as good.
    """
    challenger, holder = paired(challenger, holder)
    if not len(holder.known) or challenger.known.right.mean() < holder.known.right.mean() - _MOST_TOP1_GIVEN_UP:
        return False
    gains = challenger.merits - holder.merits
    return gains.mean() - standard_error(gains, holder.known) > (-_WORTH_A_SMALLER_MODEL if smaller else 0)


def plainly_losing(part_trained: Measured, holder: Measured) -> bool:
    part_trained, holder = paired(part_trained, holder)
    if not len(holder.known):
        return False
    merit = part_trained.merits.mean()
    return merit + _STILL_TO_GAIN * min(merit, 1 - merit) < holder.merits.mean() - _WORTH_A_SMALLER_MODEL
