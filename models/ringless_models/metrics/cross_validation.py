"""Testing fixed embeddings thoroughly: every day held out in turn, and every bird a stranger in turn."""

from collections.abc import Callable

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.metrics.answers import Answers, Embedded
from ringless_models.splits import Origins, day_folds
from ringless_shared.records import NOT_OURS

type Fit = Callable[[np.ndarray], Gallery]
"""Makes a gallery of the rows in a mask."""

_MOST_BIRD_FOLDS = 8


def on_other_days(fit: Fit, embedded: Embedded, origins: Origins, tested: np.ndarray, trusted: np.ndarray) -> Answers:
    """Each of the `tested` rows against a gallery of the `trusted` ones from other days, where that has its bird."""
    folds, parts = np.full(len(tested), -1), []
    folds[tested] = day_folds(origins[tested])
    for fold in np.unique(folds[folds >= 0]):
        learnt = trusted & tested & (folds != fold)
        if len(set(origins.individuals[learnt].tolist()) - {NOT_OURS}) < 2:
            continue
        gallery = fit(learnt)
        parts.append(
            Answers.of(gallery, embedded, origins, (folds == fold) & np.isin(origins.individuals, gallery.names))
        )
    return Answers.joined(parts)


def each_a_stranger(fit: Fit, embedded: Embedded, origins: Origins, trusted: np.ndarray) -> tuple[Answers, float]:
    """Each bird against a gallery fitted without it, and how many times larger the whole gallery is than those."""
    names = np.setdiff1d(origins.individuals[trusted], [NOT_OURS])
    count, parts = min(len(names), _MOST_BIRD_FOLDS), []
    for fold in range(count):
        strangers = np.isin(origins.individuals, names[fold::count])
        parts.append(Answers.of(fit(trusted & ~strangers), embedded, origins, trusted & strangers))
    return Answers.joined(parts), count / (count - 1)
