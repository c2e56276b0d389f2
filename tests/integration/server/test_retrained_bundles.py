"""What a retrain makes of its models, which here are constructed."""

import shutil
from datetime import date

import numpy as np
import pytest
from filelock import FileLock

from constructed.pictures import draw_season
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.datasets.sight import bird_in, labelled_pictures
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import all_bundles, choose_bundle, damaged_bundles, next_name, trained_in
from ringless_server.registry.provenance import read_provenance
from ringless_server.registry.training_files import read_training_files
from ringless_server.training.warm_start import start_from
from ringless_shared.errors import RinglessError


def test_the_figures_come_from_other_days(trained):
    folder = choose_bundle(trained, None)
    provenance = read_provenance(folder)
    figures = provenance.sight.figures
    assert (figures.training_days, figures.validation_days) == (
        ["2025-05-01", "2025-05-02", "2025-05-03"],
        ["2025-05-04"],
    )
    assert figures.accuracy.top1.share > 0.9
    assert figures.accuracy.background_alone.share < 0.4
    assert len(figures.calibration.strangers) == 3
    assert figures.station_left_out.there.of >= 10
    assert provenance.finder.split == "day"
    assert provenance.finder.figures["int8"].f1 > 0.9
    assert provenance.finder.figures["int8"].mask_iou > 0.7
    page = (folder / "report.html").read_text()
    assert all(part in page for part in ("image/svg+xml", "heat map", "background alone", "left out of training"))


def test_nothing_new_trains_nothing_and_one_model_can_be_trained_alone(trained, constructed, ringless):
    assert "Nothing is new" in ringless("retrain", "--study", trained.folder)
    assert "trial" in ringless("retrain", "--only", "finder", "--steps", 2, "--study", trained.folder)
    old, new = all_bundles(trained)
    assert (old / "sight.onnx").read_bytes() == (new / "sight.onnx").read_bytes()
    assert (old / "finder.onnx").read_bytes() != (new / "finder.onnx").read_bytes()


def test_two_retrains_do_not_collide(study, ringless):
    with FileLock(study.folder / "retrain.lock"):
        assert "another retrain" in ringless("retrain", "--study", study.folder, fails=True)


def test_a_wrong_label_is_set_aside(trained, constructed, ringless, tmp_path):
    draw_season(tmp_path / "imposter", 0, [2], [date(2025, 5, 2)], 2)
    files = sorted((tmp_path / "imposter").glob("2025*.jpg"))
    renamed = [file.rename(file.with_name(f"imposter-{file.name}")) for file in files]
    import_pictures(trained, renamed, individual="01103F0001")
    ringless("retrain", "--only", "sight", "--study", trained.folder)
    set_aside = read_provenance(choose_bundle(trained, None)).sight.figures.set_aside
    finder = Recogniser(choose_bundle(trained, None)).finder
    imposters = [picture for picture in labelled_pictures(trained, np.inf)[0] if "imposter" in picture.path.name]
    alone = [
        picture.path.name
        for picture in imposters
        if not isinstance(bird_in(open_picture(picture.path), picture, finder), str)
    ]
    assert alone
    assert all(any(file.endswith(name) for file in set_aside) for name in alone)
    assert len(set_aside) <= 8


def test_a_little_new_data_gets_a_warm_start_and_a_new_bird_does_not(trained, constructed, ringless, tmp_path):
    before = read_provenance(choose_bundle(trained, None)).sight
    birds = range(1, len(before.figures.trained_on) + 1)
    import_pictures(trained, [draw_season(tmp_path / "more", 0, birds, [date(2025, 7, 1)], 1)])
    ringless("retrain", "--only", "sight", "--study", trained.folder)
    after = read_provenance(folder := choose_bundle(trained, None)).sight
    assert (after.warm_starts, after.fresh_from) == (1, before.fresh_from)
    assert after.figures.calibration.threshold >= before.figures.calibration.threshold - 1e-6
    assert Recogniser(folder).gallery.threshold == pytest.approx(after.figures.calibration.threshold)

    files = read_training_files(folder, "sight")
    facts = after, folder, after.setup, files
    assert start_from(*facts, files) is not None
    assert start_from(*facts, [files[0]._replace(file="new", individual="new"), *files]) is None
    assert (
        start_from(
            *facts, [file._replace(individual=other.individual) for file, other in zip(files, files[::-1], strict=True)]
        )
        is None
    )


def test_a_trial_is_neither_the_default_bundle_nor_a_later_ones_parent(trained, constructed, ringless):
    here, good = ["--study", trained.folder], choose_bundle(trained, None)
    ringless("retrain", "--only", "finder", "--steps", 1, *here)
    trial = all_bundles(trained)[-1]
    assert trial != good == choose_bundle(trained, None)
    assert trained_in(trial) == ["finder"]
    assert "Nothing is new" in ringless("retrain", "--only", "sight", *here)
    assert good.name in ringless("deploy", *here)

    shutil.rmtree(good)
    with pytest.raises(RinglessError, match="only a trial"):
        choose_bundle(trained, None)
    assert choose_bundle(trained, "2") == trial


@pytest.mark.parametrize("file", ["manifest.json", "report.json", "gate.json"])
def test_a_damaged_bundle_is_named_and_breaks_nothing_else(file, trained, ringless):
    good = choose_bundle(trained, None)
    bad = shutil.copytree(good, good.with_name("0002-abcdef"))
    (bad / file).write_text("{")
    assert (all_bundles(trained), list(damaged_bundles(trained))) == ([good], [bad.name])
    assert choose_bundle(trained, None) == good and next_name(trained).startswith("0003")
    assert good.name in ringless("status", "--study", trained.folder)
