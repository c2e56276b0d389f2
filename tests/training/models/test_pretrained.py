"""Recipe `pretrained` through the real export, with a tiny transformer of random weights."""

import numpy as np
import onnx
from PIL import Image

from ringless_models.gallery import unit
from ringless_models.runtime import load_runtime
from ringless_models.training_settings import PretrainedSettings, SightSettings
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import all_bundles, choose_bundle
from ringless_server.registry.provenance import read_provenance
from scaffold import make_study, noise, table

COLOURS = {"Red": (200, 0, 0), "Green": (0, 200, 0), "Blue": (0, 0, 200), "Yellow": (200, 200, 0)}


def _pictures(folder, name, seeds):
    folder.mkdir(exist_ok=True)
    for seed in seeds:
        pixels = (noise(seed + sum(name.encode())) // 5 + COLOURS[name]).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}-{seed}.jpg")
    return sorted(folder.glob(f"{name}-*"))


def test_it_names_birds_as_int8_with_no_training_and_gives_a_probability(tmp_path, ringless):
    sight = SightSettings(recipe="pretrained", pretrained=PretrainedSettings(backbone="test_vit", size=32))
    here = ["--study", (study := make_study(tmp_path / "study", sight=sight)).folder]
    for name in COLOURS:
        import_pictures(study, _pictures(tmp_path / "early", name, range(10)), cropped=True, individual=name)
        _pictures(tmp_path / "later", name, [50, 51])
    assert "by recipe pretrained" in ringless("retrain", "--weights", "none", *here)
    folder = choose_bundle(study, None)
    assert "every day was held out in turn" in (folder / "report.html").read_text()
    assert read_provenance(folder).sight.figures.calibration.strangers == sorted(COLOURS)

    assert any(
        weights.data_type == onnx.TensorProto.INT8 for weights in onnx.load(folder / "sight.onnx").graph.initializer
    )
    picture = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype(np.float32)
    files = folder / "sight.onnx", *study.work.rglob("sight-float.onnx")
    int8, exact = (unit(load_runtime(file).run(picture)[0][0]) for file in files)
    assert int8 @ exact > 0.98

    ringless("identify", tmp_path / "later", "--cropped", "--csv", tmp_path / "who.csv", *here)
    rows = table(tmp_path / "who.csv")
    assert len(rows) == 8
    assert all(f"{row['individual']}-" in row["file"] and float(row["probability"]) > 0.8 for row in rows)
    assert "Nothing is new" in ringless("retrain", "--weights", "none", *here) and len(all_bundles(study)) == 1
