import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ringless_models.clustering.census import Census
from ringless_models.sound.songs import Hearing, clearest, same_songs
from scaffold import table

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


def _write(path, separator=",", decimal=".", title=""):
    rows = [
        [str(row + 1), str(bird * 1000), *(f"{x:.3f}".replace(".", decimal) for x in call)]
        for row, (call, bird) in enumerate(zip(CALLS, BIRDS, strict=True))
    ]
    rows[5][3] = "NA"
    path.write_text(title + "\n".join(map(separator.join, [["", "Individual", *"abcde"], *rows])))
    return path


def test_a_table_needs_no_study_and_keeps_its_rows_in_order(ringless, tmp_path):
    said = ringless("census", "--features", _write(tmp_path / "plain.csv"), "--csv", tmp_path / "out.csv")
    assert "4 birds" in said and "5 features: a, b, c, d, e" in said
    clusters = [row["cluster"] for row in table(tmp_path / "out.csv")]
    assert clusters[5] == ""
    assert adjusted_rand_score(np.delete(BIRDS, 5), np.delete(clusters, 5)) == 1
    assert "data:image/svg+xml" in (tmp_path / "out.html").read_text()
    other = _write(tmp_path / "excel.csv", ";", ",", "Owls 2025;;\n\n")
    other.write_text(f"{other.read_text().rstrip()}\nTotal{';9' * other.read_text().split()[-1].count(';')}\n")
    ringless("census", "--features", other, "--csv", tmp_path / "out.csv")
    assert [row["cluster"] for row in table(tmp_path / "out.csv")] == clusters


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,oops\n5,6\n", "line 3: 'oops'"),
        ("a,b\nx,y\n", "no column of numbers"),
        ("1.5,2.5\n3.5,4.5\n", "header"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(text, cause, ringless, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    assert cause in ringless("census", "--features", tmp_path / "in.csv", "--csv", tmp_path / "out.csv", fails=True)
    assert "overwrite" in ringless(
        "census", "--features", tmp_path / "in.csv", "--csv", tmp_path / "in.csv", fails=True
    )
