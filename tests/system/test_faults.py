"""A short run of `make faults`."""

import shutil

import pytest

from benchmarks.faults.schedule import WEIGHTS, run_faults, schedule


@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
def test_every_kind_of_fault_loses_nothing(broker, study, tmp_path):
    if broker == "mosquitto" and not shutil.which("mosquitto"):
        pytest.skip("Mosquitto is not installed")
    outcome = run_faults(tmp_path, study, schedule(1, 30), broker, 1)
    assert outcome.problems == []
    assert set(outcome.faults) == set(WEIGHTS) and outcome.committed > 100


def test_the_harness_catches_a_server_that_confirms_before_it_stores(study, tmp_path):
    outcome = run_faults(tmp_path, study, ["link stalled", "server killed"], "embedded", 1, "early receipts")
    assert any("read" in problem and "is missing" in problem for problem in outcome.problems)
