"""Choosing among candidates and calibrating the choice, on simulated embeddings."""

from types import SimpleNamespace

import numpy as np
import pytest

from ringless_models.gallery import HELD_BACK, Gallery, discriminant_gallery
from ringless_models.metrics.answers import Embedded
from ringless_models.splits import Origins, Split
from ringless_models.training.candidate import Candidate, Network
from ringless_models.training.loop import Job
from ringless_models.training.selection import train_best

FEATURES = 24


def _flock(birds, days=5, each=6):
    names = np.repeat([f"bird {number:02}" for number in range(birds)], days * each)
    day = np.tile(np.repeat(np.arange(1, days + 1), each), birds)
    return Origins(names, day, np.full(len(day), ""), np.full(len(day), np.nan))


def _embeddings(origins, noise, seed):
    """Each bird has an appearance, which shifts from day to day."""
    random, bird = np.random.default_rng(seed), np.unique(origins.individuals, return_inverse=True)[1]
    birds, days = random.normal(size=(bird.max() + 1, FEATURES)), random.normal(size=(bird.max() + 1, 9, FEATURES))
    return birds[bird] + noise * (days[bird, origins.days] / 2 + random.normal(size=(len(bird), FEATURES)))


class Simulated(Candidate):
    def __init__(self, folder, name, learns, origins, embedded, size=1):
        files = [str(row) for row in range(len(origins.days))]
        super().__init__(Job(folder / name, None), name, learns, origins, files, np.full(len(files), ""))
        self.embedded, self.size, self.runs = embedded, size, []

    def train(self, job, training, validation, calibrating):
        self.runs.append("calibration" if calibrating else "whole")
        job.folder.mkdir(parents=True, exist_ok=True)
        (job.folder / "model").write_bytes(bytes(self.size))
        return Network(None, job.folder / "model", job.folder / "model")

    def embed(self, model, which, what):
        return self.embedded

    def gallery(self, network, embedded, which):
        centring = len(set(self.origins.individuals.tolist())) > 2
        own = self.origins[which]
        return discriminant_gallery(embedded.plain[which], own.individuals, own.days, 1, centring, FEATURES)

    def spec(self, kind_number):
        return SimpleNamespace(recipe=self.name, gallery="gallery.npz")

    def figures(self, learnt, common, naming):
        return SimpleNamespace(**dict(common), **dict(naming))


def _contest(folder, origins, fixed_noise, network_noise):
    fixed = Simulated(folder, "fixed", False, origins, Embedded(_embeddings(origins, fixed_noise, 0)), size=20)
    network = Simulated(folder, "network", True, origins, Embedded(_embeddings(origins, network_noise, 1)))
    return train_best([network, fixed], Split.by_day(origins), 0.05), network.runs


def test_a_better_network_ships_with_the_baseline_beside_it(tmp_path):
    chosen, runs = _contest(tmp_path, _flock(20), 2, 0.5)
    (baseline,) = chosen.figures.compared
    assert (chosen.specs[""].recipe, runs) == ("network", ["calibration", "whole"])
    assert (baseline.recipe, baseline.learns, baseline.top1.of) == ("fixed", False, 120)
    assert 0 < baseline.advantage[0] < baseline.chosen_top1.share - baseline.top1.share < baseline.advantage[1]


def test_a_network_that_is_plainly_losing_is_not_trained_to_the_end(tmp_path):
    chosen, runs = _contest(tmp_path, _flock(20), 0.5, 2)
    assert (chosen.specs[""].recipe, runs, chosen.figures.compared[0].stopped) == ("fixed", ["calibration"], True)
    assert chosen.figures.top1.of == 600, "every day was held out in turn"
    shipped, held_back = (Gallery.load(chosen.folder / f"{prefix}gallery.npz") for prefix in ("", HELD_BACK))
    assert len(shipped.vectors) > len(held_back.vectors) and shipped.threshold == held_back.threshold < 1


@pytest.mark.parametrize(("birds", "recipe"), [(4, "fixed"), (60, "network")])
def test_in_a_tie_the_smaller_network_ships_only_on_ample_evidence(birds, recipe, tmp_path):
    assert _contest(tmp_path, _flock(birds), 0.1, 0.1)[0].specs[""].recipe == recipe


def test_a_candidate_that_knows_only_the_place_loses_to_one_that_knows_the_bird(tmp_path):
    origins = _flock(12)
    plain, muddled = _embeddings(origins, 0.1, 0), np.roll(_embeddings(origins, 0.1, 0), 30, 0)
    place = Simulated(tmp_path, "place", False, origins, Embedded(plain, dict(enumerate(muddled))))
    bird = Simulated(tmp_path, "bird", False, origins, Embedded(_embeddings(origins, 0.8, 1)))
    assert train_best([place, bird], Split.by_day(origins), 0.05).specs[""].recipe == "bird"


@pytest.mark.parametrize(("birds", "learns"), [(2, False), (3, False), (5, False), (12, False), (4, True), (15, True)])
def test_unknown_and_the_probability_hold_for_new_strangers_with_any_number_of_birds(birds, learns, tmp_path):
    everyone, named, kept, claimed, true = _flock(birds + 30, days=6), [], [], [], []
    known = everyone.individuals < f"bird {birds:02}"
    early = known & (everyone.days < 6)
    for seed in range(8):
        embeddings = _embeddings(everyone, 0.6, seed)
        candidate = Simulated(tmp_path, "only", learns, everyone[early], Embedded(embeddings[early]))
        chosen = train_best([candidate], Split.by_day(everyone[early]), 0.05)
        gallery = Gallery.load(chosen.folder / "gallery.npz")
        strangers, later = (gallery.scores(embeddings[which]) for which in (~known, known & ~early))
        right = np.array(gallery.names)[later.argmax(1)] == everyone.individuals[known & ~early]
        named.append((strangers.max(1) >= gallery.threshold).mean())
        kept.append((right & (later.max(1) >= gallery.threshold)).mean())
        said = [np.mean(list(map(chosen.figures.calibration.probability, own.max(1)))) for own in (later, strangers)]
        claimed.append(0.8 * said[0] + 0.2 * said[1])
        true.append(0.8 * right.mean())
    assert np.mean(named) <= 0.08 and np.mean(kept) >= 0.5
    assert np.mean(claimed) == pytest.approx(np.mean(true), abs=0.07)
