"""A short run of `make faults`."""

import shutil

import pytest

from benchmarks.faults.audit import audit
from benchmarks.faults.schedule import WEIGHTS, run_faults, schedule
from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_shared.records import ClockFix, Heard, Verdict
from scaffold import BOOT, TAG, send, stamp


@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
def test_every_kind_of_fault_loses_nothing(broker, study, tmp_path):
    if broker == "mosquitto" and not shutil.which("mosquitto"):
        pytest.skip("Mosquitto is not installed")
    outcome = run_faults(tmp_path, study, schedule(1, 30), broker, 1)
    assert outcome.problems == []
    assert set(outcome.faults) == set(WEIGHTS) and outcome.committed > 100 and outcome.recordings > 0


def test_the_harness_catches_a_server_that_confirms_before_it_stores(study, tmp_path):
    outcome = run_faults(tmp_path, study, ["link stalled", "server killed"], "embedded", 1, "early receipts")
    assert any("read" in problem and "is missing" in problem for problem in outcome.problems)


@pytest.mark.parametrize("change", [{"utc": 1.8e9}, {"synchronised": False}, {"individual": "another"}, {"end": 0.9}])
def test_the_audit_notices_a_changed_time_or_call(change, study, tmp_path):
    verdict = Verdict(individual=TAG, nearest=TAG, score=0.5)
    call = Heard(kind="song", start=0.1, end=0.5, score=0.9, snr=20, bundle="old", verdict=verdict)
    lost = stamp(1).model_copy(update={"utc": 1, "synchronised": False})
    sound = Journal(tmp_path).add_sound(
        b"flac", True, purpose="call", call=call, stamp=lost, take=BOOT, offset=0, seconds=1
    )
    records = [sound, ClockFix(id="f" * 32, stamp=stamp(9), source="server", step=1e9)]
    send(study, "oak", records, [(sound, b"flac")])
    committed = [record.model_dump_json() for record in records]
    assert list(audit(study, "oak", committed)) == []
    with study.store.begin() as connection:
        connection.execute(schema.sounds.update().values(change))
    assert list(audit(study, "oak", committed)) == [f"sound {sound.id} differs in {list(change)}"]
