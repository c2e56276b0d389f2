import signal
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

from constructed.models import in_place_of_training
from ringless_models.training import loop
from ringless_models.training.loading import Batches
from ringless_models.training_settings import SightSettings
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.demo.processes import running
from ringless_server.imports.pictures import import_pictures
from ringless_server.progress import progress
from ringless_server.registry.bundles import all_bundles, choose_bundle
from scaffold import make_study, wait_for, write_noise


def _cropped_study(tmp_path, birds=("<b>Blue</b>", "Red"), each=8, **sight):
    study = make_study(tmp_path / "study", sight=SightSettings(recipe="compact", size=32, **sight))
    for number, name in enumerate(birds):
        files = [write_noise(tmp_path / f"{number}-{n}.jpg", 100 * number + n) for n in range(each)]
        import_pictures(study, files, cropped=True, individual=name)
    return study


def test_too_little_data_says_what_is_lacking(tmp_path, ringless):
    study = _cropped_study(tmp_path, each=3)
    text = ringless("retrain", "--study", study.folder, fails=True)
    assert "needs 2 birds with 5 labelled pictures" in text
    assert "Red (3)" in text
    assert not all_bundles(study)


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
    assert Recogniser(choose_bundle(study, "1")).identify(open_picture(tmp_path / "0-0.jpg"), cropped=True)
    assert "no finder" in ringless(
        "find", tmp_path / "0-0.jpg", "--csv", tmp_path / "x.csv", "--bundle", 1, "--study", study.folder, fails=True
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
