import time
import uuid

import pytest

from ringless_device.daemons import timekeeper
from ringless_device.daemons.timekeeper import Timekeeper
from ringless_device.hardware import clock as clock_module
from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from ringless_shared.protocol.messages import Time
from ringless_shared.records import ClockFix, Stamp
from scaffold import BOOT, NOON, a_picture, a_read, rows, send, stamp, table, wait_for

LATER = 1_900_000_000


def _lost(record, boot=BOOT, monotonic=None):
    monotonic = monotonic or record.stamp.monotonic
    return record.model_copy(update={"stamp": Stamp(utc=500, boot=boot, monotonic=monotonic, synchronised=False)})


def _fix(seconds, wrong_by=0):
    moment = stamp(seconds).model_copy(update={"utc": NOON + seconds + wrong_by})
    return ClockFix(id=uuid.uuid4().hex, stamp=moment, source="server", step=0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_fix_dates_its_boot_whichever_arrives_first(order, any_study, ringless, tmp_path):
    study = any_study
    records = [_lost(a_read(10)), _lost(a_picture(20, b"x")), _lost(a_read(30), "c" * 32)]
    for batch in [records, [_fix(50, wrong_by=8 * 3600)], [_fix(100)]][::order]:
        send(study, "oak", batch)
    send(study, "elm", [_lost(a_read(40))])
    ringless("export", "reads", "--csv", tmp_path / "reads.csv", "--study", study.folder)
    times = [(row["time"][:19], row["clock_synchronised"].lower()) for row in table(tmp_path / "reads.csv")]
    assert times == [("1970-01-01T01:08:20", "false")] * 2 + [("2025-05-01T14:00:10", "true")]
    assert [(row.utc, str(row.day)) for row in rows(study, schema.pictures)] == [(NOON + 20, "2025-05-01")]


@pytest.fixture
def station(tmp_path, monkeypatch):
    monkeypatch.setattr(clock_module, "NETWORK_TIME", tmp_path / "ntp")
    monkeypatch.setattr(timekeeper, "RTCS", tmp_path)
    (tmp_path / "rtc0").mkdir()
    journal = Journal(tmp_path / "card")
    return journal, SystemClock(journal.folder)


def _sources(journal):
    return [record.source for record in journal.unsent_records(9)]


def test_the_server_overrules_a_wrong_rtc_and_the_network_overrules_both(station, tmp_path):
    journal, clock = station
    keeper = Timekeeper(journal, clock)
    (tmp_path / "rtc0/since_epoch").write_text("946684800")
    keeper.check_sources()
    assert not clock.now().synchronised, "an RTC that was never set"
    (tmp_path / "rtc0/since_epoch").write_text(str(LATER))
    keeper.check_sources()
    assert clock.now().synchronised and clock.now().utc == pytest.approx(LATER, abs=30)
    keeper.hear(Time(asked=time.monotonic() - 60, utc=LATER + 9000))
    assert clock.source() == "rtc", "an answer that took too long says little"
    keeper.hear(Time(asked=time.monotonic(), utc=LATER + 9000))
    Timekeeper(journal, clock).check_sources()
    assert SystemClock(journal.folder).now().utc == pytest.approx(LATER + 9000, abs=30)
    (tmp_path / "ntp").touch()
    keeper.check_sources()
    keeper.hear(Time(asked=time.monotonic(), utc=LATER))
    assert clock.now().utc == pytest.approx(time.time(), abs=30)
    assert _sources(journal) == ["rtc", "server", "network"]


def test_an_rtc_that_has_gone_back_since_the_last_boot_is_not_believed(station, tmp_path):
    journal, clock = station
    Timekeeper(journal, clock).hear(Time(asked=time.monotonic(), utc=LATER))
    clock.boot = "d" * 32
    (tmp_path / "rtc0/since_epoch").write_text(str(LATER - 86_400))
    Timekeeper(journal, clock).check_sources()
    assert not clock.now().synchronised


def test_a_pi_5s_rtc_counts_only_with_a_battery(station, tmp_path):
    (tmp_path / "rtc0/since_epoch").write_text(str(LATER))
    for microvolts, counts in ((4273, False), (2_950_000, True)):
        (tmp_path / "rtc0/battery_voltage").write_text(str(microvolts))
        assert bool(timekeeper.rtc_time(station[1])) == counts


def test_a_station_that_woke_in_1970_gets_true_times_once_it_finds_the_server(study, tmp_path):
    settings, journal = add_station(study, "oak"), Journal(tmp_path / "card")
    taken = time.time()
    journal.add_picture(_lost(a_picture(0, b"x"), SystemClock(journal.folder).boot, time.monotonic()), b"x")
    with (
        running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"),
        running("ringless_device", "sync", "--settings", settings, "--data", journal.folder, log=tmp_path / "log"),
    ):
        (row,) = wait_for(lambda: [row for row in rows(study, schema.pictures) if row.synchronised and row.arrived])
    assert row.utc == pytest.approx(taken, abs=6)
