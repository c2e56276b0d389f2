import numpy as np

from ringless_models.metrics.finder_figures import Attempt, choose_thresholds, measure
from ringless_models.training.finder.scenery import Scenery


def _picture(birds, *scores):
    """The first finds are real birds, and any others are false."""
    return Attempt(birds, np.array(scores), np.arange(len(scores)) < birds, np.full(len(scores), np.nan))


def test_faint_false_finds_cost_no_labels_where_crowds_are_plain():
    seen = [_picture(1, 0.7)] * 50 + [_picture(2, 0.7, 0.62)] * 30
    thresholds = choose_thresholds(seen)
    elsewhere = measure([_picture(1, 0.7, 0.45), _picture(2, 0.7, 0.62)], *thresholds)
    assert (elsewhere.lone_kept, elsewhere.crowds_passed, elsewhere.f1) == (1, 0, 1)


def test_the_doubt_goes_lower_to_catch_second_birds_that_score_badly():
    seen = [_picture(1, 0.61)] * 400 + [_picture(2, 0.7, 0.61)] * 26 + [_picture(2, 0.7, 0.46)] * 4
    threshold, doubt = choose_thresholds(seen)
    assert doubt < 0.46 < threshold


def test_backgrounds_and_decoys_hold_nothing_of_a_bird():
    pixels, owners = np.full((90, 160, 3), 20, np.uint8), np.zeros((90, 160), np.uint8)
    pixels[30:60, 50:90], owners[30:60, 50:90] = 255, 1
    scenery, random = Scenery([(pixels, owners)]), np.random.default_rng(0)
    assert max(scenery.background(128, random).max() for _ in range(20)) < 100
    for size in (13, 60):
        decoy, mask = scenery.decoy(size, random)
        assert decoy.shape[:2] == mask.shape and 0.05 < (mask > 0).mean() < 0.8
