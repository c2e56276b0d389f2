import numpy as np
import onnx
import pytest
import torch
from torch import nn

from ringless_models.sound.clip import Clip
from ringless_models.splits import Origins
from ringless_models.training.backbones import load_vgg19
from ringless_models.training.loop import Job
from ringless_models.training.voice import kiwinet
from ringless_models.training.voice.calls import Calls
from ringless_models.training.voice.kiwinet import (
    LAST_LAYER_FACTOR,
    KiwiNet,
    KiwiNetRecipe,
    TrainingPictures,
    clustering_loss,
    optimiser_for,
    restarting,
)
from ringless_models.training_settings import SoundSettings, VoiceSettings
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_last_season
from ringless_server.progress import progress
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import VoiceSpec
from scaffold import table, with_settings


def test_the_network_is_table_s1_with_imagenets_fc7_and_a_quicker_last_layer(monkeypatch, tmp_path):
    vgg = load_vgg19("none")
    monkeypatch.setattr("ringless_models.training.voice.kiwinet.load_vgg19", lambda _: vgg)
    network = KiwiNet(10, 1, "none").eval()
    assert torch.equal(network.classifier[3].weight, vgg.pre_logits.fc2.weight[..., 0, 0])
    earlier, last = optimiser_for(network, 1e-4, Job(tmp_path, progress), LAST_LAYER_FACTOR).param_groups
    assert (earlier["lr"], last["lr"]) == pytest.approx((1e-4, 2e-3))
    assert last["params"][0] is network.classifier[-1].weight
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert [layer.out_channels for layer in convolutions] == [64] * 2 + [128] * 2 + [256] * 4 + [512] * 8 + [32]
    assert convolutions[-1](torch.zeros(1, 512, 7, 7)).shape == (1, 32, 4, 4)
    dense = [tuple(layer.weight.shape) for layer in network.classifier if isinstance(layer, nn.Linear)]
    assert dense == [(4096, 32), (4096, 4096), (10, 4096)]


def test_an_epoch_has_each_call_alone_and_under_each_sites_background_as_recorded():
    random = np.random.default_rng(0)
    clips = [Clip(random.normal(0, level, 4000).astype("f"), 8000) for level in (1, 1, 0.1, 0.01)]
    names = np.array(["ada", "bo"])
    origins = Origins(names, np.zeros(2), names, np.zeros(2))
    calls = Calls(clips.__getitem__, ["a", "b"], names, names, origins, {"hill": [clips[2]], "bog": [clips[3]]})
    shape = KiwiNetRecipe(VoiceSettings()).input(SoundSettings(preset="kiwi").filled())
    pictures = TrainingPictures(calls, VoiceSpec(model="m", gallery="g", recipe="kiwinet", input=shape, size=32), 0)
    assert np.array_equal(pictures.sound(0), clips[0].samples)
    added = [(pictures.sound(item) * 2**0.5 - clips[0].samples).std() for item in (2, 4)]
    assert sorted(added) == pytest.approx([0.01, 0.1], rel=0.05)
    assert len({pictures(random, number)[0].tobytes() for number in range(6, 12)}) == len(pictures) == 6


def test_the_clustering_loss_alone_gathers_each_birds_calls():
    torch.manual_seed(0)
    birds, features = torch.arange(24) % 3, torch.randn(24, 32, requires_grad=True)
    optimiser, losses = torch.optim.Adam([features], 0.1), []
    for _ in range(60):
        optimiser.zero_grad()
        (loss := clustering_loss(features, birds, features.detach().clone(), birds)).backward()
        assert features.grad.isfinite().all() and features.grad.abs().sum() > 0
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    assert (birds[torch.cdist(features, features).argsort(1)[:, 1]] == birds).all()


def test_the_rate_decays_and_restarts_every_five_epochs():
    schedule = restarting(steps_an_epoch=20)
    assert [schedule(step, 0) for step in (0, 99, 100)] == pytest.approx([1, 1 / 1.99, 1])


def _narrow_vgg(_):
    features, dense = nn.Sequential(nn.Conv2d(3, 512, 4, 8), nn.ReLU()), nn.Conv2d(64, 64, 1)
    pre_logits = nn.ModuleDict({"fc1": nn.Identity(), "fc2": dense})
    return nn.ModuleDict({"features": features, "pre_logits": pre_logits, "head": nn.Identity()})


def test_each_sex_gets_its_own_int8_network_and_lamda_gallery(study, ringless, tmp_path, monkeypatch):
    # At the paper's size, the checkpoints of even this one step come to 5 GB.
    monkeypatch.setattr(kiwinet, "load_vgg19", _narrow_vgg)
    monkeypatch.setattr(kiwinet, "HIDDEN", 64)
    study = with_settings(study, voice=VoiceSettings(kiwinet_size=32))
    record_last_season(tmp_path, [1, 2, 3, 4], 4, MIDNIGHT)
    here = ["--study", study.folder]
    ringless("import", "calls", tmp_path / "calls.csv", *here)
    ringless("import", "background", tmp_path / "background", *here)
    assert "is for the voice" in ringless("retrain", "--only", "sight", "--recipe", "kiwinet", *here, fails=True)
    said = ringless("retrain", "--only", "voice", "--recipe", "kiwinet", "--weights", "none", "--steps", 1, *here)
    assert "Voice (female)" in said and "Voice (male)" in said and "KiwiNet with LAMDA" in said
    folder = choose_bundle(study, "1")
    models = {spec.model for spec in bundle.verify(folder, None).voices.values()}
    assert len(models) == 2
    assert any(
        weights.data_type == onnx.TensorProto.INT8 for weights in onnx.load(folder / models.pop()).graph.initializer
    )
    ringless(
        "census",
        tmp_path / "calls.csv",
        "--cropped",
        "--method",
        "lamda",
        "--csv",
        tmp_path / "out.csv",
        "--bundle",
        1,
        *here,
    )
    rows = table(tmp_path / "out.csv")
    males, females = ({row["nearest"] for row in rows if row["kind"] == sex} for sex in ("male", "female"))
    assert len(rows) == 16 and males and females and not males & females
