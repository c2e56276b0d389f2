import importlib.util

import numpy as np
import onnx
import pytest
import timm
import torch
from torch import nn

from ringless_models.runtime import load_runtime
from ringless_models.training.export import export
from ringless_models.training.loop import Job
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.progress import progress
from ringless_server.registry.bundles import all_bundles
from ringless_shared.errors import RinglessError
from ringless_shared.records import UNKNOWN

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ai_edge_litert"), reason="needs the tflite extra")


class EveryKindOfLayer(nn.Module):
    """Those of the finder, the sound models and the usual backbones, in one network that is quick to export."""

    def __init__(self):
        super().__init__()
        self.start = nn.Sequential(nn.Conv2d(3, 32, 3, 2, 1), nn.MaxPool2d(3, 2, 1), nn.BatchNorm2d(32), nn.ReLU6())
        self.coarse = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), nn.Conv2d(32, 32, 3, 1, 2, 2, 32), nn.Hardswish())
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(32, 32, 1), nn.Hardsigmoid())
        self.wide = nn.Sequential(nn.Conv2d(32, 256, (8, 3), padding=(0, 1)), nn.SiLU())
        self.transformer = timm.create_model("test_vit", img_size=32, depth=1, num_classes=0)
        nn.init.uniform_(self.start[2].running_mean)

    def forward(self, pictures):
        fine = self.start(pictures)
        joined = fine * self.gate(fine) + nn.functional.interpolate(self.coarse(fine), scale_factor=2.0)
        return joined, self.wide(joined).mean((2, 3)), self.transformer(pictures)


def test_a_litert_file_computes_what_the_network_does_at_a_third_of_the_size(tmp_path):
    torch.manual_seed(0)
    network, samples = EveryKindOfLayer().eval(), np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f")
    exact, int8 = export(Job(tmp_path, progress, format="tflite"), "model", network, samples)
    assert int8.suffix == ".tflite" and int8.stat().st_size < exact.stat().st_size / 3
    for found, expected in zip(load_runtime(int8).run(samples), network(torch.from_numpy(samples)), strict=True):
        assert found.shape == expected.shape
        assert np.linalg.norm(found - expected.detach().numpy()) < 0.03 * expected.norm()


def test_a_layer_that_cannot_be_written_is_named(tmp_path):
    from ringless_models.training.litert import write_litert

    text = '<ir_version: 8, opset_import: ["": 17]> odd (float[1,2] x) => (float[1,2] y) {y = Atanh (x)}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "odd.onnx")
    with pytest.raises(RinglessError, match="Atanh"):
        write_litert(tmp_path / "odd.onnx", tmp_path / "odd.tflite")


def test_litert_files_give_the_identities_that_onnx_files_give(trained, constructed, seasons, ringless):
    work = set(trained.work.iterdir())
    ringless("retrain", "--format", "tflite", "--study", trained.folder)
    assert set(trained.work.iterdir()) == work, "it uses the checkpoints of the same training"
    folders = all_bundles(trained)
    assert sorted(file.name for file in folders[1].glob("*.tflite")) == ["finder.tflite", "sight.tflite"]
    pictures = [open_picture(file) for file in sorted((seasons / "later").glob("2025*.jpg"))]
    answers = [[recogniser.identify(picture) for picture in pictures] for recogniser in map(Recogniser, folders)]
    both = [(ours[0].verdict, theirs[0].verdict) for ours, theirs in zip(*answers, strict=True) if ours and theirs]
    onnx, litert = zip(*both, strict=True)
    named = [(ours, theirs) for ours, theirs in zip(onnx, litert, strict=True) if ours.individual != UNKNOWN]
    assert len(named) > 15
    assert all(ours.nearest == theirs.nearest for ours, theirs in named)
    assert np.mean([ours.individual == theirs.individual for ours, theirs in zip(onnx, litert, strict=True)]) > 0.85
