import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ringless_models.census import Census
from ringless_models.clustering.voices import joined
from ringless_models.gallery import unit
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


def _voices(sizes, noise, dimensions=64):
    random, birds = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return random.normal(0, 1, (len(sizes), dimensions))[birds] + random.normal(
        0, noise, (len(birds), dimensions)
    ), birds


def test_hundreds_of_voices_with_few_calls_each_are_all_counted():
    calls, birds = _voices([3] * 200, 0.3)
    census = Census(embeddings=True, opinions=1).fit(calls)
    assert census.count_ == 200 and not census.at_limit_
    assert adjusted_rand_score(birds, census.labels_) > 0.99


def test_the_interval_widens_as_voices_overlap_and_still_holds_the_truth():
    clear, blurred = (Census(True, opinions=5).fit(_voices([12] * 10, noise, 12)[0]) for noise in (0.1, 0.9))
    assert clear.interval_ == (10, 10)
    assert blurred.interval_[0] < 10 < blurred.interval_[1]


def test_a_few_strays_join_a_common_bird_and_two_common_lookalikes_stay_apart():
    random = np.random.default_rng(0)
    voice, shift = random.normal(0, 1, (2, 256))
    for sizes, count in (([60, 4], 1), ([60, 60], 2)):
        clusters = np.repeat([0, 1], sizes)
        calls = unit(voice + 0.7 * clusters[:, None] * shift + random.normal(0, 0.45, (len(clusters), 256)))
        assert len(set(joined(calls, clusters, 0.65))) == count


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
