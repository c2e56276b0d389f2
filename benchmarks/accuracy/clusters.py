"""Marking a census against the truth."""

import random
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import read_csv, ringless


def read_features(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = read_csv(path)
    names = np.array([row.pop("individual") for row in rows])
    return np.array([list(row.values()) for row in rows], float), names


def accuracies(birds: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """The paper's measure: each bird's mean of sensitivity and specificity, in per cent, once matched to a cluster."""
    names, found = np.unique(birds), [cluster for cluster in np.unique(clusters) if cluster != ""]
    overlap = np.array([[((birds == name) & (clusters == cluster)).sum() for cluster in found] for name in names])
    result = dict.fromkeys(names.tolist(), 50.0)
    for row, column in zip(*linear_sum_assignment(-overlap), strict=True):
        own, chosen = birds == names[row], clusters == found[column]
        result[names[row]] = 50 * (chosen[own].mean() + (~chosen[~own]).mean())
    return result


def rand_index(birds: np.ndarray, clusters: np.ndarray) -> float:
    """Adjusted. Unassigned calls count as one more cluster or as a cluster each, whichever is worse."""
    alone = [cluster or f"alone {row}" for row, cluster in enumerate(clusters)]
    return min(adjusted_rand_score(birds, clusters), adjusted_rand_score(birds, alone))


def count(clusters: np.ndarray) -> int:
    return len(set(clusters) - {""})


def census(table: Path, folder: Path, *options: str, column: str = "cluster", seed: int | None = None) -> np.ndarray:
    """Each row's cluster, in the table's order. With a `seed`, the command sees the rows shuffled."""
    header, *lines = table.read_text().splitlines()
    order = list(range(len(lines)))
    if seed is not None:
        random.Random(seed).shuffle(order)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "features.csv").write_text("\n".join([header, *(lines[place] for place in order)]))
    ringless("census", "--features", folder / "features.csv", "--csv", folder / "census.csv", *options)
    return np.array([row[column] for row in read_csv(folder / "census.csv")])[np.argsort(order)]
