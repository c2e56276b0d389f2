"""From two bundles' answers on the same visits to a finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from ringless_models.gallery import Gallery
from ringless_server.registry.decision import Finding, Outcome
from ringless_shared.records import UNKNOWN

LEAST_CASES, MOST_CASES = 12, 600
_CHANCE = 0.05
_LARGE_LOSS = 0.2
_SURE = 1.28
"""Standard errors, for nine times in ten."""


@dataclass(frozen=True)
class Answer:
    """`hasty` says that, were this bird a stranger, it would have been given another's name."""

    right: float
    wrong: float = 0
    hasty: float = 0

    @property
    def worth(self) -> float:
        return self.right - 2 * self.wrong - self.hasty


def answer_of(
    names: Callable[[str], str], gallery: Gallery, embeddings: list[np.ndarray], bird: str, common: set[str]
) -> Answer:
    """By vote, as on a station. With no embeddings, it never saw the bird."""
    if not embeddings:
        return Answer(0)
    scores = gallery.scores(np.stack(embeddings)).mean(0)
    said = gallery.verdict(scores).individual
    others = np.array([names(name) in common - {bird} for name in gallery.names])
    hasty = gallery.biases is None and gallery.verdict(np.where(others, scores, -1)).individual != UNKNOWN
    right = names(said) == bird
    return Answer(right, said != UNKNOWN and not right, hasty and right)


def chance_of_loss(gains: np.ndarray) -> float:
    """That two equally good bundles would differ so, if each case could as well have gone the other way."""
    changed = gains[gains != 0]
    if len(changed) < 2:
        return 1
    test = stats.permutation_test((changed,), np.sum, permutation_type="samples", alternative="less", batch=500, rng=0)
    return float(test.pvalue)


def judge(
    model: str,
    cases: str,
    old: Sequence[Answer],
    new: Sequence[Answer],
    words: tuple[str, str] = ("named rightly", "wrongly"),
) -> Finding:
    count = len(old)
    if not count:
        return Finding(outcome="thin", text=f"{model}: there are no {cases}.")
    gains = np.array([after.worth - before.worth for before, after in zip(old, new, strict=True)], float)
    spared = np.array([before.wrong - after.wrong for before, after in zip(old, new, strict=True)], float)

    def shares(field: str) -> str:
        after, before = (np.mean([getattr(answer, field) for answer in answers]) for answers in (new, old))
        return f"{after:.0%} against {before:.0%}"

    text = f"{model}, on {count} {cases}: {words[0]} {shares('right')}, {words[1]} {shares('wrong')}"
    text += f", and as strangers named {shares('hasty')}." if any(answer.hasty for answer in (*old, *new)) else "."
    outcome: Outcome = "passed"
    if min(chance_of_loss(gains), chance_of_loss(spared)) < _CHANCE:
        outcome, text = "worse", f"{text} That is worse beyond noise."
    elif count < LEAST_CASES:
        outcome, text = "thin", f"{text} It takes {LEAST_CASES} to tell."
    elif gains.mean() - _SURE * gains.std(ddof=1) / np.sqrt(count) < -_LARGE_LOSS:
        outcome, text = "thin", f"{text} So few cannot rule out a large loss."
    return Finding(outcome=outcome, text=text)
