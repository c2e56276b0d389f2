"""Spots, their index and the fusion, on simulated animals and simulated scores."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.accuracy.patterned import draw_animal
from ringless_models.matching.fusion import Trials, learn_fusion, learn_weights
from ringless_models.matching.index import SpotWriter
from ringless_models.matching.spots import Keypoints, shared_spots

BIRDS = 20


def _spots(animal, seed):
    return Keypoints(draw_animal(animal, np.random.default_rng(seed))).at_any_angle()


def test_spots_are_shared_with_a_turned_copy_in_the_right_places_and_not_with_another_animal():
    picture = draw_animal(1, np.random.default_rng(0))
    spots, turned = (Keypoints(view).at_any_angle() for view in (picture, picture.rotate(90)))
    here, there = shared_spots(spots, turned)
    assert len(here) > len(spots.places) / 2
    assert np.median(np.abs((spots.places[here] - 1) * -1j - turned.places[there])) < 0.01
    assert len(shared_spots(spots, _spots(2, 0))[0]) < len(here) / 10


def test_a_blank_picture_has_no_spots_and_no_votes_and_hidden_pictures_get_none(tmp_path):
    blank = Keypoints(Image.new("RGB", (288, 16)))
    assert not len(blank.upright(np.ones((4, 4), bool)).places)
    writer = SpotWriter(tmp_path / "spots", 4)
    for spots in (_spots(1, 1), blank.at_any_angle(), _spots(2, 2), _spots(1, 3)):
        writer.add(spots)
    index = writer.finish()
    assert not len(shared_spots(index.spots_of(0), index.spots_of(1))[0])
    queries, allowed = [index.spots_of(row) for row in (0, 0, 1)], np.ones((3, 4), bool)
    allowed[1, 0] = False
    itself, without_itself, of_blank = index.votes(queries, allowed)
    assert itself.argmax() == 0
    assert without_itself.argmax() == 3 and without_itself[0] == 0
    assert not of_blank.any()


def _trials(strengths, count, seed, strangers=False):
    """Each method gives the right bird a lead of its own strength, in standard deviations."""
    random = np.random.default_rng(seed)
    birds, evidence = random.integers(BIRDS, size=count), random.normal(size=(count, BIRDS, 4))
    evidence[np.arange(count), birds] += strengths
    present = np.arange(BIRDS) != birds[:, None] if strangers else np.ones((count, BIRDS), bool)
    return Trials(evidence * (0.1, 3, 5, 0.2), present, birds)


@pytest.mark.parametrize(
    "strengths",
    [(3.4, 3, 4.2, 1), (1.1, 0, 0.5, 4), (4, 0, 0, 0), (2, 1, 2, 2)],
    ids=["spots win", "the bundle wins", "the backbone wins", "all are middling"],
)
def test_the_fusion_is_no_worse_than_its_best_method_whichever_that_is(strengths):
    weights = learn_weights(_trials(strengths, 300, 0), np.arange(300) < 80)
    later = _trials(strengths, 3000, 1)
    alone = (later.birds == later.evidence.argmax(1).T).mean(1)
    assert (later.fused(weights).argmax(1) == later.birds).mean() >= alone.max() - 0.01


def test_a_nearly_perfect_bundle_is_not_outvoted_when_the_other_methods_fade_with_time():
    weights = learn_weights(_trials((1.5, 2, 2.2, 4.4), 300, 0), np.arange(300) < 80)
    later = _trials((1, 1, 1, 4.4), 3000, 1)
    by_bundle = (later.evidence[..., -1].argmax(1) == later.birds).mean()
    assert (later.fused(weights).argmax(1) == later.birds).mean() >= by_bundle - 0.01


def test_a_bundle_that_is_right_only_on_its_training_pictures_gets_no_weight():
    trained, fair = _trials((2, 0, 2, 9), 220, 0), _trials((2, 0, 2, 0), 80, 1)
    both = Trials(*map(np.concatenate, zip(trained, fair, strict=True)))
    assert learn_weights(both, np.arange(300) >= 220).bundle == 0


def test_a_probability_comes_true_about_as_often_as_it_says():
    strengths = 2, 0, 2, 0
    known = _trials(strengths, 500, 0)
    fusion = learn_fusion(learn_weights(known, np.zeros(500, bool)), known, _trials(strengths, 500, 1, strangers=True))
    later = _trials(strengths, 4000, 2), _trials(strengths, 1000, 3, strangers=True)
    said = np.concatenate([fusion.probabilities(trials.fused(fusion.weights)) for trials in later])
    right = said.argmax(1) == np.concatenate([trials.birds for trials in later])
    for low in (0.2, 0.4, 0.6, 0.8):
        these = (low < said.max(1)) & (said.max(1) <= low + 0.2)
        assert right[these].mean() == pytest.approx(said.max(1)[these].mean(), abs=0.07)
