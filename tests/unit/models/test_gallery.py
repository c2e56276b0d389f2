import numpy as np
import pytest

from ringless_models.gallery import Gallery, build_gallery, unit
from ringless_models.metrics.calibration import choose_strangers, seldom_exceeded
from ringless_models.metrics.label_noise import suspects
from ringless_models.vision.recogniser import Sighting
from ringless_models.vision.tracking import Tracker
from ringless_shared.records import NOT_OURS, UNKNOWN

A, B, C, D = np.eye(4, dtype=np.float32)
TWO = Gallery(["a", "b"], np.array([1, 1]), np.stack([A, B]), threshold=0.7)


def _sighting(embedding, left=0):
    scores = TWO.scores(embedding[None])[0]
    return Sighting((left, 0, left + 100, 100), 1, embedding, scores, TWO.verdict(scores))


def _flock(birds, each, seed=0):
    random = np.random.default_rng(seed)
    centres = np.repeat(unit(random.normal(size=(birds, 32))), each, 0)
    return centres + random.normal(0, 0.07, centres.shape), np.repeat([f"bird {n:03}" for n in range(birds)], each)


def test_a_saved_gallery_answers_the_same(tmp_path):
    embeddings, names = _flock(5, 60)
    gallery = build_gallery(embeddings, names, np.arange(300))
    gallery.save(tmp_path / "gallery.npz")
    assert np.array_equal(Gallery.load(tmp_path / "gallery.npz").scores(embeddings), gallery.scores(embeddings))


def test_below_the_threshold_is_unknown_with_a_nearest():
    verdict = _sighting(unit(A + 2 * C)).verdict
    assert (verdict.individual, verdict.nearest) == (UNKNOWN, "a")


def test_a_large_gallery_finds_the_same_bird_with_the_same_score():
    random = np.random.default_rng(0)
    birds = random.normal(size=(600, 1, 64))
    vectors = unit(birds + random.normal(size=(600, 4, 64))).astype(np.float32)
    gallery = Gallery([str(bird) for bird in range(600)], np.full(600, 4), vectors.reshape(-1, 64))
    views = unit(birds[:50, 0] + random.normal(size=(50, 64))).astype(np.float32)
    scores, exact = gallery.scores(views), np.einsum("sd,bvd->sbv", views, vectors).max(2)
    assert (scores.argmax(1) == exact.argmax(1)).all() and (scores <= exact + 1e-6).all()
    assert np.allclose(scores.max(1), exact.max(1), atol=1e-6)


def test_recent_days_count_for_more():
    gallery = TWO.of(np.stack([A] * 10 + [B] * 10), np.array(["moulted"] * 20), np.repeat([1, 91], 10))
    old, new = gallery.scores(np.stack([A, B]))[:, 0]
    assert new > 0.9 > 0.5 > old


def test_unlike_things_are_each_not_ours():
    gallery = TWO.of(np.stack([A, A, C, D]), np.array(["a", "a", NOT_OURS, NOT_OURS]), np.ones(4))
    assert gallery.scores(np.stack([C, D]))[:, gallery.names.index(NOT_OURS)] == pytest.approx(1, abs=0.01)


def test_a_classifiers_score_falls_with_its_entropy():
    gallery = Gallery(["a", "b"], np.array([1, 1]), np.stack([A, B]), biases=np.zeros(2))
    assert gallery.scores(np.stack([30 * A, np.log(3) * B, C])).max(1) == pytest.approx([1, 0.1887, 0], abs=1e-3)


@pytest.mark.parametrize("birds", [3, 12])
def test_the_threshold_holds_for_strangers_that_it_has_not_sighting(birds):
    """Simulated scores, in which strangers differ more between birds than within one."""
    random, accepted = np.random.default_rng(0), []

    def scores(count):
        return np.tanh(np.repeat(random.normal(0.5, 0.2, count), 20) + random.normal(0, 0.1, count * 20))

    for _ in range(400):
        threshold = seldom_exceeded(scores(birds), np.repeat(range(birds), 20), 0.05)
        accepted.append((scores(200) >= threshold).mean())
    assert 0.03 < np.mean(accepted) < 0.08


def test_a_third_of_the_birds_play_strangers_if_two_are_left_to_learn_from():
    for birds, expected in ((2, 0), (3, 30), (9, 90)):
        names = _flock(birds, 30)[1]
        assert choose_strangers(names, np.ones(len(names), bool), 0).sum() == expected


def test_swapped_and_untagged_birds_are_suspected_and_no_others():
    embeddings, names = _flock(6, 20)
    embeddings[3], embeddings[45] = embeddings[30], _flock(1, 1, seed=5)[0][0]
    assert np.flatnonzero(suspects(embeddings, names, np.arange(120) % 4)).tolist() == [3, 45]


def _visits(frames, interval=2):
    tracker = Tracker(TWO, gap=5)
    for turn, frame in enumerate(frames):
        assert not tracker.close(turn * interval)
        tracker.see(turn * interval, [_sighting(embedding, 300 * place) for place, embedding in enumerate(frame)])
    return sorted((track.verdict.individual, len(track.steps)) for track in tracker.close(len(frames) * interval + 5))


def test_two_birds_that_swap_places_keep_their_visits():
    assert _visits([[A, B], [A, B], [B, A]]) == [("a", 3), ("b", 3)]


def test_one_wrong_frame_of_a_video_is_outvoted():
    assert _visits([[A], [A], [B], [A], [A]], interval=0.1) == [("a", 5)]


def test_one_lucky_picture_gives_a_stranger_no_name_and_one_poor_picture_ends_no_visit():
    poor, lucky = unit(A + 1.7 * C), unit(A + 0.8 * C)
    assert _sighting(lucky).verdict.individual == "a"
    assert _visits([[poor], [poor], [poor], [lucky]]) == [(UNKNOWN, 4)]
    assert _visits([[A], [poor], [A], [A]]) == [("a", 4)]


@pytest.mark.parametrize(("second", "name"), [(B, "b"), (C, UNKNOWN), (unit(A + 2 * C), UNKNOWN)])
def test_a_bird_that_takes_anothers_place_between_pictures_does_not_take_its_name(second, name):
    assert _visits([[A]] * 4 + [[second]] * 3) == [("a", 4), (name, 3)]


def test_two_strangers_in_turn_are_two_visits():
    assert _visits([[C], [C], [D]]) == [(UNKNOWN, 1), (UNKNOWN, 2)]


@pytest.mark.parametrize("noise", [0.25, 0.6])
def test_right_labels_are_not_suspected_for_being_hard(noise):
    embeddings, names = _flock(6, 60)
    random = np.random.default_rng(1)
    harder = random.normal(0, noise, embeddings.shape) * random.uniform(0.3, 1.2, (len(names), 1))
    assert not suspects(embeddings + harder, names, np.arange(360) % 4).any()


@pytest.mark.parametrize(("days", "suspected"), [((0, 1), []), ((0, 0), [0, 1])])
def test_a_rare_pose_on_two_days_is_trusted_and_an_imposters_one_visit_is_not(days, suspected):
    embeddings, names = _flock(6, 20)
    embeddings[:2] = _flock(1, 2, seed=5)[0] - embeddings[2:20].mean(0) / 4
    assert np.flatnonzero(suspects(embeddings, names, np.array([*days, *np.arange(118) % 4]))).tolist() == suspected
