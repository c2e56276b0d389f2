"""Stations with no network."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ringless_device.daemons.stick import trade
from ringless_device.storage.journal import Journal
from ringless_device.updates.settings_changes import Changes
from ringless_server.db import schema
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol import bundle
from scaffold import BOOT, a_picture, a_read, a_station, altered, make_study, rows, send, stamp


def _collect(journal, first, count=3):
    pictures = [(a_picture(second, content := b"jpeg %d" % second), content) for second in range(first, first + count)]
    for picture, content in pictures:
        journal.add(a_read(picture.stamp.monotonic))
        journal.add_picture(picture, content)
    return pictures


@pytest.fixture
def field(study, tmp_path):
    (tmp_path / "stick").mkdir()
    field = SimpleNamespace(settings=a_station(study), journal=Journal(tmp_path / "card"), stick=tmp_path / "stick")
    field.visit = lambda: " ".join(trade(Changes(field.settings, field.journal.folder), field.journal, field.stick))
    return field


def _holds(study, pictures):
    stored = {row.id: (study.media / row.path).read_bytes() for row in rows(study, schema.pictures) if row.arrived}
    return stored == {picture.id: content for picture, content in pictures}


def test_a_stick_brings_each_record_once_and_takes_receipts_back(field, study, ringless):
    pictures = _collect(field.journal, 0)
    night = field.journal.add_sound(
        b"flac", False, purpose="recording", stamp=stamp(0), take=BOOT, offset=0, seconds=60
    )
    field.visit()
    pictures += _collect(field.journal, 10)
    field.visit()
    assert field.journal.backlog()[0] == 19, "copying is no receipt"
    send(study, "oak", [picture for picture, _ in pictures[:2]], pictures[:1])
    assert "5 new files" in ringless("import", "card", field.stick, "--study", study.folder)
    ringless("fetch", "oak", "2025-05-01", "--study", study.folder)
    assert "0 new files" in ringless("import", "card", next(field.stick.glob("*/oak")), "--study", study.folder)
    assert _holds(study, pictures) and len(rows(study, schema.reads)) == 6
    assert "Station oak: last seen" in ringless("status", "--study", study.folder)

    assert "1 records and 1 files" in field.visit()
    assert field.journal.unsent_files(9) == [night] and not list(field.stick.rglob("*.jpg"))


def test_a_file_damaged_on_the_stick_gets_no_receipt_and_comes_again(field, study, ringless):
    pictures = _collect(field.journal, 0)
    field.visit()
    next(field.stick.rglob("*.jpg")).write_bytes(b"jpeg x")
    with next(field.stick.rglob("records-*")).open("ab") as records:
        records.write(b'{"kind":"re\n[1]\n')
    assert "3 were damaged" in ringless("import", "card", field.stick, "--study", study.folder)
    assert "confirmed 2 files" in field.visit()
    ringless("import", "card", field.stick, "--study", study.folder)
    assert _holds(study, pictures)


def test_forged_receipts_and_other_stations_receipts_delete_nothing(field, study, ringless, tmp_path):
    _collect(field.journal, 0)
    field.visit()
    trade(Changes(a_station(study, "elm"), tmp_path / "elm"), Journal(tmp_path / "elm"), field.stick)
    ringless("import", "card", field.stick, "--study", study.folder)
    ours, theirs = (next(field.stick.glob(f"*/{name}/answers.jsonl")) for name in ("oak", "elm"))
    ours.write_bytes(ours.read_bytes().replace(b'"wanted":[]', b'"wanted": []'))
    assert "not signed by this study" in field.visit()
    shutil.copy(theirs, ours)
    assert "are for station elm" in field.visit()
    assert field.journal.backlog()[0] == 9


def test_a_full_stick_takes_the_records_and_the_best_files(field, monkeypatch):
    _collect(field.journal, 0, 1)
    field.journal.add_picture(a_picture(5, b"untagged", tag=None), b"untagged")
    usage = shutil.disk_usage(field.stick)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=0 if any(field.stick.rglob("*.jpg")) else 10**9)
    )
    assert "3 records and 1 files. It is full" in field.visit()
    assert next(field.stick.rglob("*.jpg")).read_bytes() == b"jpeg 0"


def test_a_bundle_travels_on_the_stick_and_an_old_stick_does_not_bring_it_again(trained, ringless, tmp_path):
    settings, journal, name = a_station(trained), Journal(tmp_path / "card"), choose_bundle(trained, None).name
    (stick := tmp_path / "stick").mkdir()
    ringless("deploy", "--stick", stick, "--study", trained.folder)
    trade(changes := Changes(settings, journal.folder), journal, stick)
    assert journal.note("received") == bundle.verify(journal.folder / "bundles" / name, settings.public_key).name
    old, newer = Path(shutil.copytree(stick, tmp_path / "old stick")), altered(trained, name).name
    ringless("station", "set", "oak", "visit_gap=9", "--study", trained.folder)
    ringless("deploy", newer, "--stick", stick, "--study", trained.folder)
    for carried in (stick, old):
        trade(changes, journal, carried)
        assert (journal.note("received"), changes.settings().visit_gap) == (newer, 9)


def test_a_link_on_a_stick_leads_nowhere_else(field, study, ringless, tmp_path):
    field.visit()
    (folder,) = field.stick.glob("*/oak")
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert "leads out of" in ringless("import", "card", field.stick, "--study", study.folder, fails=True)
    assert not (tmp_path / "elsewhere" / "answers.jsonl").exists()


def test_a_card_pulled_from_a_running_station_gives_everything_and_is_not_written(field, study, ringless, tmp_path):
    pictures = _collect(field.journal, 0)
    field.journal.add_sound(b"flac", False, purpose="recording", stamp=stamp(0), take=BOOT, offset=0, seconds=60)
    card = tmp_path / "ringless-data"
    shutil.copytree(field.journal.folder, card / "station")
    assert (card / "station/journal.sqlite-wal").stat().st_size
    before, command = {file: file.stat().st_mtime_ns for file in card.rglob("*")}, ["import", "card", card, "--study"]
    assert "Give --station" in ringless(*command, study.folder, fails=True)
    assert "7 records checked, 4 new files" in ringless(*command, study.folder, "--station", "oak")
    assert _holds(study, pictures) and rows(study, schema.sounds)[0].arrived
    assert before == {file: file.stat().st_mtime_ns for file in card.rglob("*")}


def test_another_studys_data_is_refused(field, ringless, tmp_path):
    other = make_study(tmp_path / "other")
    a_station(other)
    _collect(field.journal, 0)
    field.journal.set_notes(station="oak", study=field.settings.public_key)
    field.visit()
    for place in (field.stick, field.journal.folder):
        assert "another study" in ringless("import", "card", place, "--study", other.folder, fails=True)
    assert rows(other, schema.reads) == []
