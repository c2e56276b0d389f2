import signal
from datetime import date
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from filelock import FileLock

from constructed.models import in_place_of_training
from constructed.pictures import draw_season
from ringless_models.training import loop
from ringless_models.training.loading import Batches
from ringless_models.training_settings import SightSettings
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.datasets.sight import bird_in, labelled_pictures
from ringless_server.demo.processes import running
from ringless_server.imports.pictures import import_pictures
from ringless_server.progress import progress
from ringless_server.registry.bundles import all_bundles, choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.registry.training_files import read_seen
from ringless_server.training.request import weights_of
from ringless_server.training.warm_start import start_from
from scaffold import make_study, wait_for, write_noise


def _cropped_study(tmp_path, birds=("<b>Blue</b>", "Red"), each=8, **sight):
    study = make_study(tmp_path / "study", sight=SightSettings(recipe="compact", size=32, **sight))
    for number, name in enumerate(birds):
        files = [write_noise(tmp_path / f"{number}-{n}.jpg", 100 * number + n) for n in range(each)]
        import_pictures(study, files, cropped=True, individual=name)
    return study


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


def test_too_little_data_says_what_is_lacking(tmp_path, ringless):
    study = _cropped_study(tmp_path, each=3)
    text = ringless("retrain", "--study", study.folder, fails=True)
    assert "needs 2 birds with 5 labelled pictures" in text
    assert "Red (3)" in text
    assert not all_bundles(study)


def test_two_retrains_do_not_collide(study, ringless):
    with FileLock(study.folder / "retrain.lock"):
        assert "another retrain" in ringless("retrain", "--study", study.folder, fails=True)


def test_a_killed_retrain_resumes_though_more_pictures_have_come(tmp_path, ringless):
    study = _cropped_study(tmp_path, steps=4)
    with running("ringless_server", "retrain", "--study", study.folder, log=tmp_path / "log") as process:
        wait_for(lambda: list(study.work.rglob("*.pt")), 300)
        process.send_signal(signal.SIGKILL)
    assert not all_bundles(study)
    import_pictures(study, [write_noise(tmp_path / "late.jpg", 999)], cropped=True, individual="Red")
    with in_place_of_training(take_steps=True):
        text = ringless("retrain", "--study", study.folder)
    assert "Resuming" in text
    assert "already done" in text or "resuming at" in text
    assert "not calibrated" in text
    assert "split by file order" in text

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page := (choose_bundle(study, None) / "report.html").read_text())
    assert "&lt;b&gt;Blue" in page
    assert "b" not in tags


def test_training_resumed_in_mid_stage_ends_as_if_unbroken(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY_SECONDS", 0)

    def train(folder, stop_after=None):
        torch.manual_seed(0)
        network, batches = torch.nn.Conv2d(3, 2, 1), []

        def loss_of(pictures):
            if len(batches) == stop_after:
                raise KeyboardInterrupt
            batches.append(pictures)
            return (network(pictures) ** 2).mean()

        def draw(random, _):
            return (random.random((3, 4, 4), np.float32),)

        loop.fit(loop.Job(folder, progress), "test", network, loop.adamw(network, 0.1), Batches(draw, 2), loss_of, 10)
        return network.weight, len(batches)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", stop_after=4)
    resumed, steps = train(tmp_path / "broken")
    assert steps == 6
    assert torch.equal(resumed, train(tmp_path / "whole")[0])


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
def test_any_timm_backbone_can_be_named(backbone, tmp_path, ringless):
    study = _cropped_study(tmp_path, backbone=backbone)
    ringless("retrain", "--weights", "none", "--steps", 2, "--study", study.folder)
    assert Recogniser(choose_bundle(study, None)).identify(open_picture(tmp_path / "0-0.jpg"), cropped=True)
    assert "no finder" in ringless(
        "find", tmp_path / "0-0.jpg", "--csv", tmp_path / "x.csv", "--study", study.folder, fails=True
    )


def test_weights_that_cannot_be_had_or_do_not_fit_never_give_a_random_start(tmp_path, ringless, monkeypatch):
    study = _cropped_study(tmp_path, backbone="resnet10t")
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pt")
    (tmp_path / "junk.pt").write_bytes(b"junk")
    assert "does not hold weights" in ringless(
        "retrain", "--weights", tmp_path / "other.pt", "--study", study.folder, fails=True
    )
    assert "not a safetensors" in ringless(
        "retrain", "--weights", tmp_path / "junk.pt", "--study", study.folder, fails=True
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    assert "could not get the pretrained weights" in ringless(
        "retrain", "--recipe", "vgg19", "--study", study.folder, fails=True
    )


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
    assert (after.gone_on, after.fresh_from) == (1, before.fresh_from)
    assert after.figures.calibration.threshold >= before.figures.calibration.threshold - 1e-6
    assert Recogniser(folder).gallery.threshold == pytest.approx(after.figures.calibration.threshold)

    files = read_seen(folder, "sight")
    facts = after, after.figures, weights_of(folder, after.spec), after.making, files
    assert start_from(*facts, files) is not None
    assert start_from(*facts, [files[0]._replace(file="new", individual="new"), *files]) is None
    assert (
        start_from(
            *facts, [file._replace(individual=other.individual) for file, other in zip(files, files[::-1], strict=True)]
        )
        is None
    )
