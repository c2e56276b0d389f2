import copy

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from ringless_models.splits import Origins
from ringless_models.training.loop import Job, load_state
from ringless_models.training.sight import vgg19
from ringless_models.training_settings import SightSettings, Vgg19Settings
from ringless_server.imports.pictures import import_pictures
from ringless_server.progress import progress
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from scaffold import jpeg, make_study, noise, table

SMALL = SightSettings(recipe="vgg19", vgg19=Vgg19Settings(size=32))


def _patch(colour, seed):
    return (noise(seed, 32, 32) // 4 + np.array(colour)).astype(np.uint8)


def test_the_network_is_the_papers():
    network = vgg19.Vgg19(30, 224, 0.5, "none")
    assert sum(parameter.numel() for parameter in network.features.parameters()) == 20_024_384
    assert [(layer.in_features, layer.out_features) for layer in (network.dense[2], network.classes)] == [
        (25088, 256),
        (256, 30),
    ]
    assert network.dense[0].p == 0.5
    assert all(parameter.requires_grad for parameter in network.parameters())


def test_training_is_oversampled_to_900_and_validation_is_capped_at_100():
    assert np.bincount(vgg19.oversample(np.arange(400), np.ones(400))).tolist() == [3] * 100 + [2] * 300
    assert len(set(vgg19.oversample(np.arange(2000), np.ones(2000)))) == 900
    names = np.repeat(["many", "few"], [300, 40])
    origins = Origins(names, np.arange(340) % 2 + 1, names, np.zeros(340))
    chosen = vgg19.Vgg19Recipe(SMALL).validating(None, origins, origins.days == 2)
    assert [chosen[names == name].sum() for name in ("many", "few")] == [100, 20]


def test_pictures_are_blurred_only_where_the_study_asks_for_it(monkeypatch):
    monkeypatch.setattr(vgg19.augment, "degrade", lambda *_: "degraded")
    plain, blurred = (
        vgg19.augmented(noise(0), np.random.default_rng(0), Vgg19Settings(**own)) for own in ({}, {"blur": True})
    )
    assert plain.shape == noise(0).shape and blurred == "degraded"


def test_a_bird_that_sat_still_in_its_enclosure_validates_once_per_pose():
    crops = np.stack([noise(pose, 32, 32) // 2 + noise(99 + n, 32, 32) // 32 for pose in range(3) for n in range(10)])
    origins = Origins(np.full(30, "a"), np.ones(30), np.full(30, ""), np.zeros(30))
    chosen = vgg19.Vgg19Recipe(SMALL).validating(crops, origins, np.ones(30, bool))
    assert chosen.reshape(3, 10).sum(1).tolist() == [1, 1, 1]


def test_adam_then_sgd_each_stop_after_more_than_ten_epochs_without_gain(tmp_path, monkeypatch):
    """Training is replaced by a script of losses, to follow the schedule through an interruption."""
    script, epochs = iter([3, 2, 2.5, 1] + [1.5] * 11 + [1.2, 0.5] + [0.7] * 11), []

    def fit(job, stage, network, optimiser, *_):
        if len(epochs) == 7 and not (tmp_path / "stopped").exists():
            (tmp_path / "stopped").touch()
            raise KeyboardInterrupt
        job.folder.mkdir(exist_ok=True)
        epochs.append((type(optimiser).__name__, optimiser.param_groups[0]["lr"], network.classes.bias[1].item()))
        network.classes.weight.data.zero_()
        network.classes.bias.data = torch.tensor([0.0, next(script)])

    features = torch.nn.Sequential(torch.nn.Conv2d(3, 512, 1), torch.nn.AdaptiveAvgPool2d(1))
    monkeypatch.setattr(vgg19, "fit", fit)
    monkeypatch.setattr(vgg19, "vgg19_features", lambda *_: features)
    names = np.array(["a", "b", "a"])
    data = np.zeros((3, 32, 32, 3), np.uint8), Origins(names, np.ones(3), names, np.zeros(3))
    arguments = Job(tmp_path, progress), *data, np.array([True, True, False]), np.array([False, False, True]), False
    with pytest.raises(KeyboardInterrupt):
        vgg19.Vgg19Recipe(SMALL).train(*arguments)
    network = vgg19.Vgg19Recipe(SMALL).train(*arguments)
    assert [epoch[:2] for epoch in epochs] == [("Adam", 1e-5)] * 15 + [("SGD", pytest.approx(1e-6))] * 13
    assert epochs[15][2] == 1, "SGD starts from Adam's best"
    assert network.classes.bias[1] == load_state(tmp_path / "best.pt")["classes.bias"][1] == 0.5


def test_it_learns_from_a_weights_file_and_runs_as_int8(tmp_path, ringless, monkeypatch, seed):
    """With one layer in place of VGG19's sixteen, whose checkpoints come to gigabytes, and a rate to suit it."""
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 512, 1, 8), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1))
    monkeypatch.setattr(vgg19, "vgg19_features", lambda *_: copy.deepcopy(layers))
    monkeypatch.setattr(vgg19, "RATE", 1e-3)
    torch.manual_seed(seed)
    start = {f"features.{name}": torch.randn_like(value) / 3 for name, value in layers.state_dict().items()}
    save_file(start, tmp_path / "vgg19.safetensors")
    assert torch.equal(
        vgg19.Vgg19(2, 32, 0.5, str(tmp_path / "vgg19.safetensors")).features[0].weight, start["features.0.weight"]
    )

    study = make_study(tmp_path / "study", sight=SMALL)
    for name, colour in (("red", (190, 0, 0)), ("green", (0, 190, 0)), ("blue", (0, 0, 190))):
        for number in range(16):
            file = tmp_path / "birds" / name / f"2025-05-0{number % 4 + 1}_{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(jpeg(_patch(colour, number)))
    import_pictures(study, [tmp_path / "birds"], cropped=True)
    options = "--weights", tmp_path / "vgg19.safetensors", "--steps", 40, "--seed", seed
    ringless("retrain", *options, "--study", study.folder)
    sight = read_provenance(choose_bundle(study, "1")).sight
    assert (sight.spec.recipe, sight.spec.input.std) == ("vgg19", (0.229, 0.224, 0.225))
    assert sight.figures.accuracy.top1.share == 1
    ringless("deploy", 1, "--study", study.folder)  # A trial is used only once it is deployed.
    ringless("identify", tmp_path / "birds", "--cropped", "--csv", tmp_path / "out.csv", "--study", study.folder)
    assert all(f"/{row['nearest']}/" in row["file"] for row in table(tmp_path / "out.csv"))
    assert "fixed set of birds" in ringless("enrol", "--study", study.folder, fails=True)
