"""What a station's self-test refuses, and what it lets through."""

import json

import numpy as np
import pytest

from ringless_models import selftest
from ringless_models.runtime import OnnxRuntime
from ringless_models.sound.listener import Listener
from ringless_models.vision.recogniser import Recogniser
from ringless_server.fleet.orders import SELFTEST, bundle_order, reads_samples
from ringless_server.fleet.roster import stations_of, update_station
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol.orders import READS_SELF_TEST, RunBundle
from ringless_shared.protocol.signed import read_signed
from scaffold import a_heartbeat, a_station


@pytest.fixture(params=["trained", "heard"])
def study(request):
    return request.getfixturevalue(request.param)


def _sent(study, **options):
    line = bundle_order(study, "oak", 1, choose_bundle(study, None), **options)
    assert len(line) < 500_000
    return read_signed(RunBundle, line, study.keys.public).selftest


def _failing(study, test, monkeypatch, change):
    """The models that fail on a processor that changes each output in this way."""
    run, folder = OnnxRuntime.run, choose_bundle(study, None)
    with monkeypatch.context() as patch:
        patch.setattr(OnnxRuntime, "run", lambda self, batch: [change(output) for output in run(self, batch)])
        return selftest.failing_models(test, Recogniser(folder), Listener(folder))


def _rounded(output):
    return output + np.random.default_rng(0).normal(0, 0.03 * output.std(), output.shape).astype(np.float32)


def test_real_samples_decide_and_broken_models_are_refused(study, monkeypatch):
    test = _sent(study)
    models = sorted(test.outputs)
    assert len(models) > 1 and sorted(test.samples.outputs) == models
    assert all(len(outputs) >= selftest.LEAST_SAMPLES for outputs in test.samples.outputs.values())
    # The synthetic probe, and one sample of each model, come out quite otherwise on this processor.
    odd = {model: [rows[0][::-1], *rows[1:]] for model, rows in test.samples.outputs.items()}
    elsewhere = test.model_copy(
        update={
            "outputs": {model: values[::-1] for model, values in test.outputs.items()},
            "samples": test.samples.model_copy(update={"outputs": odd}),
        }
    )
    assert _failing(study, elsewhere, monkeypatch, _rounded) == []
    for broken in (np.negative, np.zeros_like, lambda output: output * np.nan):
        assert _failing(study, test, monkeypatch, broken) == models


def test_a_model_that_answers_everything_alike_is_refused_though_it_is_near_every_answer():
    expected = np.random.default_rng(0).normal(size=256) + np.random.default_rng(1).normal(0, 0.3, (5, 256))
    assert selftest.disagreement(expected, [expected.mean(0)] * 5) > selftest.SAMPLE_TOLERANCE


def test_format_1_is_still_judged_by_its_probe(study, monkeypatch):
    old = _sent(study, with_samples=False)
    stored = json.loads(old.model_dump_json())
    assert stored["format"] == 1 and set(stored) == {"format", "probe", "outputs"}
    (choose_bundle(study, None) / SELFTEST).write_text(json.dumps(stored))
    assert _sent(study) == old
    assert _failing(study, old, monkeypatch, _rounded) == []
    assert _failing(study, old, monkeypatch, np.negative) == sorted(old.outputs)


@pytest.mark.parametrize("study", ["trained"], indirect=True)
def test_only_a_station_that_says_that_it_reads_samples_is_sent_them(study):
    a_station(study)
    for versions, reads in ((None, False), ({"python": "3.11"}, False), ({READS_SELF_TEST: "2"}, True)):
        with study.store.begin() as connection:
            update_station(connection, "oak", heartbeat=versions and a_heartbeat(versions=versions).model_dump())
            assert [reads_samples(station) for station in stations_of(connection) if station.name == "oak"] == [reads]
