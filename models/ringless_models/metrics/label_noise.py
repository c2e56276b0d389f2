"""Finding labels that are likely wrong, as when an untagged bird lands while a tagged one leaves."""

import numpy as np
from scipy import stats

from ringless_models.gallery import unit
from ringless_shared.records import NOT_OURS

_LEAST_PICTURES = 5
_CLEARLY = 0.2
_RELIABLE = 0.8
_FAR_OUT = 6
"""In robust standard deviations."""


def suspects(embeddings: np.ndarray, individuals: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Pictures that are hardly like their bird at all, and are typical of another or lie far outside the rest.

    A picture that is merely hard is not doubted, and nor is any by a model that itself often confuses the birds.
    Nor is a rare pose, which shows itself by resembling a picture of the same bird on another day.
    No bird loses more than a quarter of its pictures: past that, the fault is more likely the model's.
    """
    embeddings = unit(unit(embeddings) - unit(embeddings).mean(0))
    names, bird = np.unique(individuals, return_inverse=True)
    rows = [np.flatnonzero(bird == number) for number in range(len(names))]
    sums = np.stack([embeddings[its].sum(0) for its in rows])
    own = (embeddings * unit(sums[bird] - embeddings)).sum(1)
    others = np.where(bird[:, None] == np.arange(len(names)), -1, embeddings @ unit(sums).T)
    other, ours = others.max(1), individuals != NOT_OURS
    doubted = np.zeros(len(bird), bool)
    if (own > other)[ours].mean() < _RELIABLE:
        return doubted
    usual = np.array([np.median(own[its]) for its in rows])
    spread = stats.median_abs_deviation((own - usual[bird])[ours], scale="normal")
    swapped = (other > own + _CLEARLY) & (other > 0.8 * usual[others.argmax(1)])
    odd = ours & (own < usual[bird] / 3) & (swapped | (own < usual[bird] - _FAR_OUT * spread))
    for row in np.flatnonzero(odd):
        likeness = np.where((bird == bird[row]) & (days == days[row]), -1, embeddings @ embeddings[row])
        odd[row] = bird[likeness.argmax()] != bird[row] and (other[row] > own[row] + _CLEARLY / 2 or own[row] < 0)
    for its in (its for its in rows if len(its) >= _LEAST_PICTURES):
        worst = its[np.argsort(own[its])[: len(its) // 4]]
        doubted[worst] = odd[worst]
    return doubted
