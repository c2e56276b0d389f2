"""Finding labels that are likely wrong, as when an untagged bird lands while a tagged one leaves."""

import numpy as np

from ringless_models.gallery import unit
from ringless_shared.records import NOT_OURS

_LEAST_PICTURES = 5
_CLEARLY = 0.2


def suspects(embeddings: np.ndarray, individuals: np.ndarray) -> np.ndarray:
    """Pictures that are far less like their bird than its others are, or clearly more like another bird.

    No bird loses more than a quarter of its pictures: past that, the fault is more likely the network's.
    """
    embeddings = unit(unit(embeddings) - unit(embeddings).mean(0))
    names, bird = np.unique(individuals, return_inverse=True)
    sums = np.stack([embeddings[bird == one].sum(0) for one in range(len(names))])
    own = (embeddings * unit(sums[bird] - embeddings)).sum(1)
    other = np.where(bird[:, None] == np.arange(len(names)), -1, embeddings @ unit(sums).T).max(1)
    doubted = np.zeros(len(bird), bool)
    for one in np.flatnonzero(names != NOT_OURS):
        its = np.flatnonzero(bird == one)
        if len(its) >= _LEAST_PICTURES:
            usual = np.median(own[its])
            odd = its[(own[its] < usual / 2) | ((other[its] > own[its] + _CLEARLY) & (own[its] < usual - _CLEARLY))]
            doubted[odd[np.argsort(own[odd])][: len(its) // 4]] = True
    return doubted
