import onnx
import pytest
import torch
from torch import nn

from ringless_models.training.voice.kiwinet import KiwiNet, clustering_loss, restarting
from ringless_models.training_settings import VoiceSettings
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import record_last_season
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol import bundle
from scaffold import table, with_settings


def test_the_network_is_table_s1():
    network = KiwiNet(10, 1, "none").eval()
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert [layer.out_channels for layer in convolutions] == [64] * 2 + [128] * 2 + [256] * 4 + [512] * 8 + [32]
    assert convolutions[-1](torch.zeros(1, 512, 7, 7)).shape == (1, 32, 4, 4)
    dense = [tuple(layer.weight.shape) for layer in network.classifier if isinstance(layer, nn.Linear)]
    assert dense == [(4096, 32), (4096, 4096), (10, 4096)]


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


def test_each_sex_gets_its_own_int8_network_and_lamda_gallery(study, ringless, tmp_path):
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
