import importlib.util

import numpy as np
import pytest

from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.registry.bundles import all_bundles
from ringless_shared.records import UNKNOWN

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("litert_torch"), reason="needs the tflite extra")


def test_litert_files_give_the_identities_that_onnx_files_give(trained, seasons, ringless):
    assert "already done" in ringless("retrain", "--format", "tflite", "--study", trained.folder)
    folders = all_bundles(trained)
    assert sorted(file.name for file in folders[1].glob("*.tflite")) == ["finder.tflite", "sight.tflite"]
    assert (folders[1] / "sight.tflite").stat().st_size < 1.3 * (folders[0] / "sight.onnx").stat().st_size
    pictures = [open_picture(file) for file in sorted((seasons / "later").glob("2025*.jpg"))]
    answers = [[recogniser.identify(one) for one in pictures] for recogniser in map(Recogniser, folders)]
    both = [(ours[0].verdict, theirs[0].verdict) for ours, theirs in zip(*answers, strict=True) if ours and theirs]
    onnx, litert = zip(*both, strict=True)
    named = [(ours, theirs) for ours, theirs in zip(onnx, litert, strict=True) if ours.individual != UNKNOWN]
    assert len(named) > 15
    assert all(ours.nearest == theirs.nearest for ours, theirs in named)
    assert np.mean([ours.individual == theirs.individual for ours, theirs in zip(onnx, litert, strict=True)]) > 0.85
