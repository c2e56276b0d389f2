import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ringless_models.clustering.census import Census
from ringless_models.sound.songs import Hearing, clearest, same_songs

CALLS, BIRDS = make_blobs([40, 20, 10, 6], 5, cluster_std=0.7, random_state=3)


def test_it_counts_birds_that_call_often_and_seldom_in_any_units():
    census = Census().fit(CALLS * [1, 1000, 0.001, 1, 1])
    assert adjusted_rand_score(BIRDS, census.labels_) == 1
    assert census.interval_[0] <= census.count_ == 4 <= census.interval_[1]


@pytest.mark.parametrize("seed", range(3))
def test_no_order_changes_anything_even_where_birds_overlap(seed):
    calls, _ = make_blobs(70, 4, centers=6, cluster_std=3, random_state=seed)
    order = np.random.default_rng(seed).permutation(70)
    first, second = (Census(opinions=5).fit(given) for given in (calls, calls[order]))
    assert np.array_equal(first.labels_[order], second.labels_)
    assert first.interval_ == second.interval_


def test_one_bird_is_one_bird():
    assert Census().fit(np.random.default_rng(0).normal(0, 1, (80, 6))).count_ == 1


def test_a_stray_call_is_unplaced_and_may_be_another_bird():
    census = Census().fit(np.r_[CALLS, [[25, -25, 25, -25, 25]]])
    assert (census.count_, census.labels_[-1]) == (4, -1)
    assert census.interval_[1] >= 5


def test_a_bird_that_seldom_calls_is_found_among_thousands():
    calls, birds = make_blobs([3000, 2000, 12], 6, random_state=1)
    census = Census(opinions=3).fit(calls)
    assert census.count_ == 3
    assert set(census.labels_[birds == 2]) == {2}


def test_one_song_on_several_recorders_is_one_song():
    hearings = [
        Hearing("a", 100, 3),
        Hearing("b", 100.4, 3),
        Hearing("c", 101, 3),
        Hearing("a", 103.2, 3),
        Hearing("b", 400, 3),
    ]
    assert same_songs(hearings, lambda *_: True).tolist() == [0, 0, 0, 3, 4]
    songs = same_songs(hearings, lambda *pair: 2 not in pair)
    assert clearest(songs, np.array([5, 9, 20, 1, 1]))[:3].tolist() == [1, 1, 2]
    named = [Hearing("a", None, 3, "x"), Hearing("b", None, 3, "y"), Hearing("c", None, 3, "x")]
    assert same_songs(named, lambda *_: True).tolist() == [0, 1, 0]
