import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score

from ringless_models.adequacy import log_odds
from ringless_models.clustering.lamda import confident_clusters
from ringless_models.gallery import Gallery, lamda_gallery
from ringless_models.lamda import Lamda

CALLS, BIRDS = make_blobs([30] * 4, 32, cluster_std=1.0, random_state=0)


def _table(path):
    values = np.loadtxt(path, delimiter=",", skiprows=1)
    return values[:, 1:], values[:, 0].astype(int)


def test_log_odds_are_the_papers_equations_and_survive_many_features():
    call, prototype = np.random.default_rng(0).uniform(0.1, 0.9, (2, 1, 6))
    marginal = prototype**call * (1 - prototype) ** (1 - call)
    adequacy = marginal.prod() / (marginal.prod() + (1 - marginal).prod())
    assert 1 / (1 + np.exp(-log_odds(call, prototype).item())) == pytest.approx(adequacy)
    assert log_odds(call, np.full((1, 6), 0.5)).item() == pytest.approx(0)
    assert log_odds(np.tile(call, 1000), np.tile(prototype, 1000)) == pytest.approx(1000 * log_odds(call, prototype))


def test_it_identifies_as_a_scikit_learn_estimator():
    names = np.array(["ada", "bo", "cy", "di"])[BIRDS]
    assert cross_val_score(Lamda("identify"), CALLS, names, scoring="accuracy").min() == 1
    fitted = clone(Lamda("identify")).fit(CALLS, names)
    assert fitted.predict(CALLS[:1]) == fitted.predict(CALLS)[0], "a call's neighbours do not matter"


def test_discovery_adds_the_strangers_and_leaves_the_known_alone():
    labels = np.where((BIRDS < 2) & (np.arange(len(BIRDS)) < 60), BIRDS, -1)
    fitted = Lamda("discover", passes=5).fit(CALLS, labels)
    assert adjusted_rand_score(BIRDS, fitted.labels_) == 1
    assert np.array_equal(fitted.labels_[BIRDS < 2], BIRDS[BIRDS < 2])
    assert np.allclose(fitted.prototypes_[0], ((CALLS - fitted.low_) / fitted.span_)[labels == 0].mean(0))


def test_validation_rejects_small_close_clusters_only_in_an_uneven_partition():
    apart = np.array([[0, 0], [1, 0], [0, 1.0]])
    assert confident_clusters(apart, np.array([30, 25, 28])).all()
    assert confident_clusters(np.r_[apart, [[0.3, 0.3], [0.35, 0.3]]], np.array([30, 25, 28, 2, 1])).tolist() == [
        1,
        1,
        1,
        0,
        0,
    ]


def test_a_saved_gallery_keeps_its_scaling_and_agrees_with_the_estimator(tmp_path):
    lamda_gallery(CALLS, BIRDS.astype(str)).save(tmp_path / "gallery.npz")
    scores = Gallery.load(tmp_path / "gallery.npz").scores(CALLS[:3])
    assert np.allclose(np.arctanh(scores) * 32, Lamda("identify").fit(CALLS, BIRDS).decision_function(CALLS[:3]))


@pytest.mark.parametrize(
    ("sex", "sizes", "kept", "new"),
    [
        ("males", [31, 31, 38, 24, 39, 28, 17, 14, 4, 4], 5, [32, 31, 27, 6, 17, 1, 3]),
        ("females", [39, 24, 41, 11, 16, 33], 4, [16, 39, 25, 36, 2, 17]),
    ],
)
def test_it_finds_the_authors_clusters_in_their_features(sex, sizes, kept, new, real_data):
    folder = real_data / "roroa-features"
    census = Lamda().fit(_table(folder / f"census_{sex}.csv")[0])
    assert (census.sizes_.tolist(), census.confident_.sum()) == (sizes, kept)
    (calls, _), (prototypes, known) = (_table(folder / f"{part}_{sex}.csv") for part in ("discovery", "prototypes"))
    discovery = Lamda("discover", scale=False).fit(np.r_[prototypes, calls], [*known, *[-1] * len(calls)])
    assert (discovery.sizes_[10:].tolist(), discovery.confident_[10:].sum()) == (new, 3)
