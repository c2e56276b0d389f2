import numpy as np
import pytest
from scipy.stats import binomtest

from ringless_models.metrics.rate import Rate
from ringless_models.splits import NO_DAY, Origins, day_folds


@pytest.mark.parametrize(("hits", "of"), [(0, 7), (3, 40), (12, 12)])
def test_independent_cases_get_wilsons_interval(hits, of):
    assert Rate(hits=hits, of=of).interval == pytest.approx(binomtest(hits, of).proportion_ci(method="wilson"))


def test_an_interval_by_bird_and_day_covers_the_truth_where_one_by_picture_does_not():
    """Simulated: on one bird's day in seven, nearly all of its pictures fail."""
    random, covered = np.random.default_rng(0), []
    birds, days = np.repeat(np.arange(8), 60), np.tile(np.repeat(np.arange(3), 20), 8)
    for _ in range(200):
        hits = random.random(480) < np.repeat(np.where(random.random(24) < 1 / 7, 0.1, 0.99), 20)
        rates = Rate.by_bird_and_day(hits, birds, days), Rate.count(hits)
        covered.append([rate.interval[0] <= (0.1 + 6 * 0.99) / 7 <= rate.interval[1] for rate in rates])
    by_bird_and_day, by_picture = np.mean(covered, 0)
    assert by_bird_and_day >= 0.93 and by_picture < 0.6


def test_folds_keep_a_day_together_and_cut_an_undated_bird_into_runs():
    days = np.array([*np.repeat(np.arange(1, 11), 4), *[NO_DAY] * 10])
    names = np.array(["a", "b"] * 20 + ["c"] * 10)
    folds = day_folds(Origins(names, days, np.full(50, ""), np.full(50, np.nan)))
    assert all(len(set(folds[days == day])) == 1 for day in range(1, 11))
    assert folds[40:].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
