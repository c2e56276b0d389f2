"""A station's work on sound, with real models on simulated nights."""

import shutil
import uuid

import numpy as np
import pytest

from constructed.sounds import record, record_night
from ringless_device.daemons.listening import Listen
from ringless_device.simulated.night import replay_night
from ringless_device.storage.journal import SCANNED, Journal
from ringless_device.updates.running import Running
from ringless_device.updates.updater import bundle_folder
from ringless_models.sound.files import read_clip
from ringless_server.db import schema
from ringless_server.demo.listening import MIDNIGHT, PAPAROA, mark_night
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol import bundle
from ringless_shared.records import Sound
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings
from scaffold import publish, rows, send, stamp, table, wait_for

CALLS = [(1, 20), (2, 58.5), (3, 100), (4, 176.5)]
"""The second lies across two recordings, and the last ends with the night."""


class Station:
    def __init__(self, study, folder):
        self.config = settings.load(StationSettings, add_station(study, "gully", **PAPAROA))
        self.journal, self.take, self.minutes = Journal(folder / "card"), uuid.uuid4().hex, 0
        self.sung = record(folder / "night.flac", 2, 180, CALLS)
        self.night = read_clip(folder / "night.flac")

    def record(self, minutes):
        for offset in range(60 * self.minutes, 60 * (self.minutes + minutes), 60):
            facts = {"purpose": "recording", "stamp": stamp(offset), "take": self.take, "offset": offset, "seconds": 60}
            self.journal.add_sound(self.night.cut(offset, offset + 60).encoded(), False, **facts)
        self.minutes += minutes
        self.journal.set_notes(take=self.take if self.minutes < 3 else None)

    def install(self, folder):
        shutil.copytree(folder, bundle_folder(self.journal, folder.name))
        self.journal.set_notes(running=folder.name)

    def work(self):
        """As a daemon that has just started."""
        listen = Listen(self.journal, Running(self.config, self.journal))
        while listen.step():
            pass

    def sounds(self, purpose):
        return [
            record
            for record in self.journal.unsent_records(999)
            if isinstance(record, Sound) and record.purpose == purpose
        ]

    def has_each_call_once(self):
        bounds = [
            (sound.stamp.monotonic + sound.call.start, sound.stamp.monotonic + sound.call.end)
            for sound in self.sounds("call")
        ]
        return (
            len(bounds) == 4 and np.abs(np.subtract(bounds, [(call.start, call.end) for call in self.sung])).max() < 1
        )


@pytest.fixture
def station(heard, tmp_path):
    return Station(heard, tmp_path)


def test_calls_are_kept_once_and_whole_though_the_daemon_dies_after_every_minute(heard, station):
    station.install(choose_bundle(heard, None))
    for _ in range(3):
        station.record(1)
        station.work()
    assert station.has_each_call_once()
    assert [sound.call.verdict.nearest for sound in station.sounds("call")] == [
        "male-1",
        "female-2",
        "male-3",
        "female-4",
    ]
    assert all(sound.call.snr > 6 for sound in station.sounds("call"))
    assert (len(station.sounds("background")), station.journal.unscanned()) == (1, 0)


def test_with_no_detector_a_loud_event_is_sent_and_the_night_is_scanned_when_one_comes(heard, station):
    station.record(3)
    station.work()
    (event,) = station.sounds("event")
    assert any(event.offset < call.start and call.end < event.offset + event.seconds + 0.5 for call in station.sung)
    assert not station.sounds("call")
    station.install(choose_bundle(heard, None))
    station.work()
    assert station.has_each_call_once()


def test_another_detector_scans_again_and_replaces_only_the_calls_that_it_hears_otherwise(
    heard, station, ringless, tmp_path
):
    good = choose_bundle(heard, None)
    spec = bundle.verify(good, None).detector
    # ONNX passes over a field that it does not know, so this is another file with the same network.
    files = {spec.model: (good / spec.model).read_bytes() + b"\xf8\x7f\x01"}
    worse = spec.model_copy(update={"kinds": ("duet", "owl", "male")})
    station.record(3)
    for folder in (publish(heard, bundle.Models(detector=worse), files), good):
        station.install(folder)
        station.work()
    assert [sound.call.kind for sound in station.sounds("call")] == ["male", "owl", "male", "owl", "female", "female"]
    send(heard, "gully", station.sounds("call"))
    ringless("export", "calls", "--csv", tmp_path / "calls.csv", "--study", heard.folder)
    assert [row["kind"] for row in table(tmp_path / "calls.csv")] == ["male", "female", "male", "female"]


def test_a_night_goes_through_the_real_daemons_and_is_fetched_on_request(heard, ringless, tmp_path):
    here, card = ["--study", heard.folder], tmp_path / "card"
    night, sung = record_night(tmp_path / "night", 9, MIDNIGHT, [1, 2, 3, 4, 101], 3)
    noon, _ = record_night(tmp_path / "night", 9, MIDNIGHT.replace(hour=1), [5], 1)
    config = add_station(heard, "gully", **PAPAROA)
    ringless("deploy", *here)
    with running("ringless_server", "serve", *here, log=tmp_path / "server.log"):
        assert replay_night([noon, night], config, card, await_bundle=True, deliver=True) == 3
        marks = mark_night(heard, sung, MIDNIGHT)
        assert marks["known birds: named rightly"] >= 9
        assert not any(
            count for what, count in marks.items() if "wrongly" in what or "false" in what or "missed" in what
        )
        assert "3 recordings, 15 calls" in ringless("status", *here)
        assert not (heard.media / "gully" / "recordings").exists()

        journal = Journal(card)
        journal.set_file([journal.recordings(SCANNED, 1)[0].id], "deleted")
        assert "3 recordings" in ringless("fetch", "gully", "2025-05-20", *here)
        with running("ringless_device", "sync", "--settings", config, "--data", card, log=tmp_path / "sync.log"):
            wait_for(lambda: "to come" not in ringless("status", *here))
    assert "1 recordings asked for that are no longer on the card" in ringless("status", *here)
    arrived = [row for row in rows(heard, schema.sounds) if row.purpose == "recording" and row.arrived]
    assert [(heard.media / row.path).exists() for row in arrived] == [True, True]

    (tmp_path / "nests.csv").write_text("station,sex,start,end,individual\nGully,F,2025-05-01,,Hine\n")
    ringless("import", "nests", tmp_path / "nests.csv", *here)
    assert "Enrolled Hine from 6 calls" in ringless("enrol", *here)
    assert "female: 2 birds" in ringless("census", "--csv", tmp_path / "census.csv", *here)
