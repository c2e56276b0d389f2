"""Whether the census counts a large population, and whether its interval holds the truth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.accuracy import finch, ovenbird
from benchmarks.accuracy.clusters import read_features
from benchmarks.harness import DATA, Figure, read_csv
from ringless_models.clustering.census import Census
from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study

_SUBSETS = 10
_TABLES = {
    "roroa males": "roroa-features/census_males.csv",
    "roroa females": "roroa-features/census_females.csv",
    "little owls": "call-features/ANspec.csv",
    "corncrakes": "call-features/CCformants.csv",
}


def many_voices() -> list[Figure]:
    """Simulated: each bird is a Gaussian cloud, well apart from the others."""
    figures, random = [], np.random.default_rng(0)
    for name, dimensions, embeddings in (("measurements", 32, False), ("embeddings", 256, True)):
        birds = np.repeat(np.arange(400), random.integers(4, 17, 400))
        calls = random.normal(0, 1, (400, dimensions))[birds] + random.normal(0, 0.4, (len(birds), dimensions))
        figures.append(Figure(f"400 simulated voices, as {name}", Census(embeddings).fit(calls).count_, 392, 408))
    return figures


def _embedded(study: Study, table: Path, kind: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The listed calls of one kind, as the study's voice model hears them, and their birds."""
    listener, rows = Listener(choose_bundle(study, None)), [row for row in read_csv(table) if row.get("kind") == kind]
    kind = kind or next(iter(listener.voices))
    embeddings = np.stack([listener.voices[kind].embed(read_clip(table.parent / row["file"])) for row in rows])
    return listener.galleries[kind].project(embeddings), np.array([row["individual"] for row in rows])


def _real_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
    for name, table in _TABLES.items():
        yield name, *read_features(DATA / table), False
    yield "ovenbirds", *_embedded(ovenbird.trained_study()[0], ovenbird.SONGS / "census.csv", None), True
    yield "finches", *_embedded(finch.trained_study()[0], finch.CALLS / "stranger.csv", "tet"), True


def intervals() -> list[Figure]:
    """A subset has two or more of a set's birds, and from half to all of their calls."""
    figures, held, random = [], [], np.random.default_rng(1)
    for name, features, birds, embeddings in _real_sets():
        names, own = np.unique(birds), []
        for _ in range(_SUBSETS):
            kept = np.isin(birds, random.permutation(names)[: random.integers(2, len(names) + 1)])
            kept &= random.random(len(birds)) < random.uniform(0.5, 1)
            (low, high), truth = Census(embeddings).fit(features[kept]).interval_, len(set(birds[kept]))
            own.append((low <= truth <= high, (high - low) / truth))
        held += [holds for holds, _ in own]
        figures += [
            Figure(f"{name}: share of intervals that hold the truth", np.mean(own, axis=0)[0]),
            Figure(f"{name}: median width, as a share of the truth", np.median(own, axis=0)[1]),
        ]
    return [*figures, Figure("all: share of intervals that hold the truth", np.mean(held), least=0.9)]
