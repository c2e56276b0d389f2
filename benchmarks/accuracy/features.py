"""The census and LAMDA, on features that others measured."""

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from benchmarks.accuracy.clusters import accuracies, census, count, rand_index, read_features
from benchmarks.harness import DATA, WORK, Figure
from ringless_models.clustering.lamda import Lamda

ROROA = DATA / "roroa-features"

# Balanced accuracies from Bedoya and Molles (2021), bird by bird.
TABLE_S2 = {
    "males": [87.5, 98.8, 99.8, 65.9, 99.5, 100, 79.0, 80.8, 92.1, 90.4, 87.5, 79.3, 88.3],
    "females": [100, 100, 99.7, 100, 87.5, 89.7, 100, 98.9, 82.5, 87.5, 80.4, 83.2, 76.3],
}
TABLE_S3 = {"males": [92.6, 83.7, 93.3, 81.7, 97.2, 80.7], "females": [85.9, 93.5, 75.1, 100]}


def _worst_gap(birds: np.ndarray, clusters: np.ndarray, published: list[float]) -> float:
    found = accuracies(birds, clusters)
    return float(np.abs([found[str(bird)] - value for bird, value in enumerate(published, 1)]).max())


def roroa() -> list[Figure]:
    figures, folder = [], WORK / "roroa"
    for sex, published in TABLE_S3.items():
        table = ROROA / f"census_{sex}.csv"
        (features, birds), truth = read_features(table), len(published)
        (calls, callers), (prototypes, known) = (
            read_features(ROROA / f"{part}_{sex}.csv") for part in ("discovery", "prototypes")
        )
        lamda = Lamda("discover", scale=False).fit(np.r_[prototypes, calls], [*known.astype(int), *[-1] * len(calls)])
        discovered = lamda.clusters_[len(known) :].astype(str)
        paper = census(table, folder, "--method", "lamda", column="nearest")
        shuffles = (features[np.random.default_rng(seed).permutation(len(birds))] for seed in range(100))
        default, *others = (census(table, folder, seed=seed) for seed in (None, 1, 2))
        figures += [
            Figure(f"{sex}: Table S2, the worst bird's gap", _worst_gap(callers, discovered, TABLE_S2[sex]), most=0.1),
            Figure(f"{sex}: Table S3, the worst bird's gap", _worst_gap(birds, paper, published), most=0.1),
            Figure(
                f"{sex}: LAMDA counts {truth}, share of 100 orders",
                np.mean([Lamda().fit(shuffled).confident_.sum() == truth for shuffled in shuffles]),
            ),
            Figure(f"{sex}: default census, count of {truth}", count(default), least=truth - 1, most=truth + 1),
            Figure(f"{sex}: default census, accuracy", np.mean(list(accuracies(birds, default).values())), least=86),
            Figure(
                f"{sex}: default census, calls that move in another order",
                sum((other != default).sum() for other in others),
                most=0,
            ),
        ]
    return figures


def _rivals(features: np.ndarray, birds: np.ndarray) -> tuple[float, float]:
    """Each gets its best settings, chosen with the truth in hand."""
    views = features, (features - features.mean(0)) / features.std(0)
    dense = (HDBSCAN(size, copy=True).fit_predict(view) for view in views for size in (3, 5, 8))
    mixtures = (
        min(
            (GaussianMixture(size, covariance_type=kind, random_state=0).fit(view) for size in range(1, 51)),
            key=lambda mixture, view=view: mixture.bic(view),
        ).predict(view)
        for view in views
        for kind in ("spherical", "diag", "tied", "full")
    )
    return tuple(round(max(adjusted_rand_score(birds, labels) for labels in rival), 3) for rival in (dense, mixtures))


def call_features() -> list[Figure]:
    figures = []
    for name, species in (("ANspec", "little owls"), ("CCformants", "corncrakes")):
        table = DATA / "call-features" / f"{name}.csv"
        (features, birds), clusters = read_features(table), census(table, WORK / "call-features")
        dense, mixture = _rivals(features, birds)
        figures += [
            Figure(f"{species}: default census, ARI", rand_index(birds, clusters), least=max(dense, mixture)),
            Figure(f"{species}: default census, count of {len(set(birds))}", count(clusters)),
            Figure(f"{species}: HDBSCAN, ARI", dense),
            Figure(f"{species}: Gaussian mixture by BIC, ARI", mixture),
        ]
    return figures
