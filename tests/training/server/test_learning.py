"""Each of the four models really learns, in a short training. RINGLESS_TEST_SEED sets its seed."""

from datetime import date

import numpy as np
import pytest
import torch
from PIL import Image

from constructed import pictures, sounds
from ringless_models.training_settings import DetectorSettings, FinderSettings, SightSettings, VoiceSettings
from ringless_server.demo.drawing import draw_picture
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_last_season
from ringless_server.demo.season import draw_season, tag_of
from ringless_server.demo.singing import sex_of
from ringless_server.imports.boxes import import_boxes
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import all_bundles
from ringless_server.registry.provenance import read_provenance
from scaffold import KNOWN, make_study, table

DAYS = [date(2025, 5, day) for day in range(1, 5)]


@pytest.fixture
def retrain(ringless, seed):
    """Returns the bundle's record of that model."""

    def run(study, model):
        ringless("retrain", "--only", model, "--seed", seed, "--study", study.folder)
        folder = all_bundles(study)[-1]
        assert b"QuantizeLinear" in next(folder.glob(f"{model}*.onnx")).read_bytes()
        return getattr(read_provenance(folder), model)

    return run


@pytest.fixture
def losses(monkeypatch):
    """Of each training step. A gallery names simulated birds well even from an untrained network's embeddings,
    so accuracy alone would not show that the network has learnt."""
    values, backward = [], torch.Tensor.backward
    monkeypatch.setattr(torch.Tensor, "backward", lambda loss: values.append(loss.item()) or backward(loss))
    return values


def _share_left(losses):
    return np.mean(losses[-10:]) / np.mean(losses[:3])


def test_the_finder_learns_boxes_and_masks(retrain, tmp_path):
    study = make_study(tmp_path / "study", finder=FinderSettings(size=128, steps=100, teacher="none"))
    import_pictures(study, [pictures.draw_season(tmp_path / "in", 0, KNOWN, DAYS, 3, crowds=0.1)])
    import_boxes(study, [tmp_path / "in" / "outlines.json"])
    figures = retrain(study, "finder").figures["int8"]
    assert figures.f1 > 0.9
    assert figures.mask_iou > 0.7


def _close_up(feeder, birds, random):
    """The demo's birds, which turn and differ only in their marks, each cut out of its picture."""
    pixels, outlines = draw_picture(feeder, birds, random)
    return np.asarray(Image.fromarray(pixels).crop(outlines[0].box)) if birds else pixels, []


def test_the_sight_model_learns_keeps_it_in_a_warm_start_and_takes_in_a_new_bird(retrain, losses, ringless, tmp_path):
    study = make_study(tmp_path / "study", sight=SightSettings(recipe="compact", size=48, steps=100))
    here = ["--study", study.folder]

    def photograph(name, birds, days, each):
        return draw_season(tmp_path / name, 0, birds, days, each, draw=_close_up)

    import_pictures(study, [photograph("first", KNOWN, DAYS, 4)], cropped=True)
    assert retrain(study, "sight").figures.accuracy.top1.share > 0.8
    assert _share_left(losses) < 0.8

    from_scratch = losses.copy()
    losses.clear()
    import_pictures(study, [photograph("more", KNOWN, [date(2025, 5, 5)], 3)], cropped=True)
    assert retrain(study, "sight").figures.accuracy.top1.share > 0.8
    assert 0 < len(losses) < len(from_scratch) / 5
    assert np.mean(losses) < 0.8 * np.mean(from_scratch[:3])

    import_pictures(study, [photograph("new", [60], [date(2025, 6, 1)], 10)], cropped=True)
    assert f"Enrolled {tag_of(60)}" in ringless("enrol", *here)
    again = photograph("again", [60], [date(2025, 6, 2)], 20)
    ringless(
        "identify", again.parent, "--cropped", "--bundle", all_bundles(study)[-1], "--csv", tmp_path / "out.csv", *here
    )
    assert sum(row["nearest"] == tag_of(60) for row in table(tmp_path / "out.csv")) >= 12


def test_the_detector_learns_both_sexes_from_whole_files(retrain, ringless, tmp_path):
    study = make_study(tmp_path / "study", detector=DetectorSettings(steps=80))
    record_last_season(tmp_path, range(1, 13), 0, MIDNIGHT, sounds.sing)
    ringless("import", "sounds", tmp_path / "sounds", "--study", study.folder)
    retrain(study, "detector")
    night, sung = sounds.record_night(tmp_path / "night", 7, MIDNIGHT, range(101, 111), 2)
    ringless("find", night, "--csv", tmp_path / "out.csv", "--study", study.folder)
    found = [((float(row["start"]) + float(row["end"])) / 2, row["kind"]) for row in table(tmp_path / "out.csv")]
    right = sum(any(call.start < at < call.end and kind == sex_of(call.bird) for at, kind in found) for call in sung)
    assert right >= 0.8 * max(len(sung), len(found))


def test_the_voice_model_learns_birds_and_not_places(retrain, losses, ringless, tmp_path):
    study = make_study(tmp_path / "study", voice=VoiceSettings(recipe="compact", steps=60))
    record_last_season(tmp_path, range(1, 7), 8, MIDNIGHT)
    ringless("import", "calls", tmp_path / "calls.csv", "--study", study.folder)
    ringless("import", "background", tmp_path / "background", "--study", study.folder)
    (figures,) = retrain(study, "voice").figures
    assert figures.top1.share > 0.8
    assert figures.other_background.share > 0.8
    assert _share_left(losses) < 0.8
