from itertools import product

import pytest
import torch

from constructed.short_calls import short_call
from ringless_models.training.voice.compact import VoiceNetwork
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import bundle
from scaffold import table

BIRDS = {"ada": (500, 2500), "bo": (620, 4000), "cy": (760, 3000), "di": (900, 4500)}


@pytest.fixture
def finches(study, ringless, tmp_path):
    """Each bird has a common short call, and a rarer one that is longer and higher."""
    rows = ["file,individual,day,kind"]
    for seed, (bird, day, turn) in enumerate(product(BIRDS, (1, 2, 3), range(5))):
        (pitch, formant), kind = BIRDS[bird], "tet" if turn else "distance"
        call = short_call(pitch, formant, 0.1, seed) if turn else short_call(1.6 * pitch, 7500 - formant, 0.2, seed)
        durable.write(tmp_path / f"{seed}.flac", call.encoded())
        rows.append(f"{seed}.flac,{bird},2026-05-0{day},{kind}")
    (tmp_path / "calls.csv").write_text("\n".join(rows))
    ringless("import", "calls", tmp_path / "calls.csv", "--study", study.folder)
    return study


def test_tight_calls_of_two_kinds_are_all_learnt_from_and_named(finches, ringless, tmp_path):
    here = ["--study", finches.folder]
    said = ringless("retrain", "--only", "voice", "--recipe", "spectral", *here)
    assert "Left out" not in said and not read_provenance(choose_bundle(finches, None)).voice.figures[0].set_aside
    assert bundle.verify(choose_bundle(finches, None), None).format == 3, "so that a station on 0.3.0 refuses it"
    for bird, voice in (BIRDS | {"stranger": (400, 6000)}).items():
        durable.write(tmp_path / "later" / f"{bird}.flac", short_call(*voice, 0.1, 99).encoded())
    ringless("identify", tmp_path / "later", "--cropped", "--csv", tmp_path / "who.csv", *here)
    *known, stranger = table(tmp_path / "who.csv")
    assert [row["nearest"] for row in known] == list(BIRDS)
    assert stranger["individual"] == "unknown"
    weights = "--weights", tmp_path / "calls.csv"
    assert "no network" in ringless("retrain", "--only", "voice", "--recipe", "spectral", *weights, *here, fails=True)


def test_a_station_that_cannot_run_a_recipe_keeps_it_out(finches, ringless, constructed, monkeypatch):
    monkeypatch.setattr("ringless_server.modalities.voice.before_format_3", lambda *_: ["north"])
    assert "north must be upgraded" in ringless("retrain", "--only", "voice", "--study", finches.folder)
    assert bundle.verify(choose_bundle(finches, None), None).format == 2


def test_the_voice_network_starts_from_another_bundles_weights(tmp_path):
    earlier = VoiceNetwork(5)
    torch.save({"network": earlier.state_dict(), "names": list("abcde")}, file := tmp_path / "voice-0.weights.pt")
    network = VoiceNetwork(3, str(file))
    assert all(map(torch.equal, network.layers.parameters(), earlier.layers.parameters()))
    torch.save({"features.0.weight": torch.zeros(1)}, file)
    with pytest.raises(RinglessError, match="does not hold weights for the compact voice network"):
        VoiceNetwork(3, str(file))
