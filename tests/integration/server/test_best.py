"""`--best`, from a study's pictures to the review page. The animals are simulated, and the networks constructed."""

import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

import ringless as notebook
from benchmarks.accuracy.patterned import draw_list
from benchmarks.accuracy.root_sift import nearest_by_root_sift
from constructed.backbone import install_backbone
from constructed.pictures import draw_picture
from ringless_server.demo.season import tag_of
from ringless_server.inference.best import references
from ringless_server.inference.best.cache import cache_of
from ringless_server.inference.best.suggestions import suggestion_file
from ringless_server.registry.bundles import choose_bundle
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard
from ringless_shared.records import UNKNOWN
from scaffold import a_visit, jpeg, table


def _identify(ringless, study, path, *options):
    ringless("identify", path, "--csv", study.folder / "out.csv", "--study", study.folder, *options)
    return table(study.folder / "out.csv")


def test_patterned_animals_are_named_as_well_as_by_sift_where_the_embeddings_fail(
    study, constructed, ringless, tmp_path
):
    known = draw_list(tmp_path, "known", range(5), range(8))
    later = table(draw_list(tmp_path, "later", range(8), range(20, 23)))
    ringless("import", "pictures", known, "--cropped", "--study", study.folder)
    ringless("retrain", "--recipe", "compact", "--study", study.folder)
    install_backbone(study)
    plain, best = (_identify(ringless, study, tmp_path / "later", "--cropped", *more) for more in ([], ["--best"]))
    assert list(best[0]) == list(plain[0]) and best[0]["bundle"] == f"{plain[0]['bundle']}+best"

    truth, files = np.array([row["individual"] for row in later[:15]]), [tmp_path / row["file"] for row in later[:15]]
    listed = table(known)
    by_sift = nearest_by_root_sift(
        [tmp_path / row["file"] for row in listed], [row["individual"] for row in listed], files, upright=False
    )
    top1 = [np.mean(truth == [row["nearest"] for row in rows[:15]]) for rows in (plain, best)]
    assert top1[1] >= np.mean(truth == by_sift) > max(0.9, top1[0])
    assert all(row["individual"] in (name, UNKNOWN) for name, row in zip(truth, best, strict=False))
    assert np.mean(truth == [row["individual"] for row in best[:15]]) >= 0.8
    assert all(row["individual"] == UNKNOWN and float(row["score"]) < 0.5 for row in best[15:])
    assert all(row["probability"] == row["score"] for row in best)


@pytest.fixture
def prepared(trained, monkeypatch):
    """With few references, to be quick."""
    monkeypatch.setattr(references, "_MOST_PER_BIRD", 6)
    install_backbone(trained)
    return trained


def _picture(birds, seed=0):
    return jpeg(draw_picture(0, birds, np.random.default_rng(seed))[0])


def test_whole_pictures_from_files_from_the_store_and_in_the_review_queue(prepared, ringless, monkeypatch, tmp_path):
    study, here = prepared, ("--study", prepared.folder)
    bundle, file = choose_bundle(study, None).name, tmp_path / "two.jpg"
    file.write_bytes(_picture([1, 2]))
    (stale := cache_of(study).with_name("best-0")).mkdir()
    assert sorted(row["nearest"] for row in _identify(ringless, study, file, "--best")) == [tag_of(1), tag_of(2)]
    assert not stale.exists()

    fit = references.fit_matcher
    monkeypatch.setattr(references, "fit_matcher", lambda *_: pytest.fail("the references were prepared again"))
    shutil.rmtree(study.media)  # The cache has all that is needed of the references.
    frame = notebook.open_study(study.folder).identify(file, best=True)
    assert sorted(frame.nearest) == [tag_of(1), tag_of(2)]

    # The station said bird 4, the tag says bird 3, and it is bird 3.
    a_visit(study, "oak", 60, tag_of(4), tag_of(3), bundle=bundle, content=_picture([3], 1))
    ringless("reidentify", "--best", *here)
    for name in (f"{bundle}+best", "1+best", "1"):
        ringless("export", "visits", "--bundle", name, "--csv", tmp_path / "visits.csv", *here)
        (visit,) = table(tmp_path / "visits.csv")
        assert (visit["individual"], visit["bundle"]) == (tag_of(3), f"{bundle}+best")

    (dashboard := Dashboard(study)).refresh()
    client, started = TestClient(make_app(dashboard), "http://127.0.0.1"), []
    monkeypatch.setattr(dashboard.jobs, "start", lambda kind, *_: started.append(kind))
    assert "Get the best answers" in client.get("/review").text and not started
    assert "1 question" in ringless("suggest", *here)
    (question,) = client.get("/api/review", params={"kind": "disagreement"}).json()["questions"]
    page = client.get("/review").text
    match = question["best"]["matches"][0]
    assert question["best"]["individual"] == match["name"] == tag_of(3) and match["spots"] > 3
    assert match["picture"][:200] in page
    assert "0 questions" in ringless("suggest", *here) and not started
    suggestion_file(study, question["id"]).unlink()
    client.get("/review")
    assert started == ["suggest"]

    monkeypatch.setattr(references, "fit_matcher", fit)
    (cache_of(study) / bundle / "projection.npz").write_bytes(b"damaged")
    refusal = ringless("identify", file, "--best", "--csv", tmp_path / "out.csv", *here, fails=True)
    assert "does not have the pictures" in refusal


def test_sound_gets_the_bundles_answer_and_needs_no_backbone(heard, ringless):
    call = next(heard.media.rglob("*.flac"), None) or next(heard.media.rglob("*.wav"))
    plain = _identify(ringless, heard, call, "--cropped")
    assert plain and _identify(ringless, heard, call, "--cropped", "--best") == plain
    assert not cache_of(heard).exists()
