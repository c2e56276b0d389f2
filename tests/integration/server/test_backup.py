"""backup, restore and check."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station, revoke_station
from ringless_server.imports.pictures import import_pictures
from ringless_server.study.folder import Study
from scaffold import a_picture, a_read, make_study, rows, send, wait_for, write_noise


def _collect(journal, second):
    journal.add(a_read(second))
    journal.add_picture(a_picture(second, content := b"%d" % second * 50_000), content)


def _files(study):
    return {row.id: (study.media / row.path).read_bytes() for row in rows(study, schema.pictures) if row.arrived}


def _filled(study, tmp_path):
    add_station(study, "oak")
    send(study, "oak", [a_read(0), picture := a_picture(0, b"jpeg")], [(picture, b"jpeg")])
    import_pictures(study, [write_noise(tmp_path / "a.jpg", 1)], individual="Ada")
    return study


def test_a_station_makes_good_what_a_restored_or_damaged_study_lacks(study, ringless, tmp_path):
    journal, here = Journal(tmp_path / "card"), ["--study", study.folder]
    station = ["--settings", shutil.copy(add_station(study, "oak"), tmp_path), "--data", journal.folder]
    with running("ringless_device", "sync", *station, log=tmp_path / "log"):
        with running("ringless_server", "serve", *here, log=tmp_path / "log"):
            for second in (1, 2):
                _collect(journal, second)
                wait_for(lambda: not journal.backlog()[0])
                if second == 1:
                    assert "1 new media files" in ringless("backup", tmp_path / "backup", *here)
            whole = _files(study)
        study.store.dispose()
        shutil.rmtree(study.folder)
        ringless("restore", tmp_path / "backup", *here)
        study = Study(study.folder)
        assert len(_files(study)) == 1
        with running("ringless_server", "serve", *here, log=tmp_path / "log"):
            wait_for(lambda: _files(study) == whole and len(rows(study, schema.reads)) == 2)
            assert "is whole" in ringless("check", *here)
            next(study.media.rglob("*.jpg")).write_bytes(b"rot")
            assert "is missing or damaged" in ringless("check", *here, fails=True)
            ringless("check", "--repair", *here, fails=True)
            wait_for(lambda: _files(study) == whole)


def test_restoring_in_place_undoes_peoples_work_and_keeps_the_stations(any_study, ringless, tmp_path):
    study, here = _filled(any_study, tmp_path), ["--study", any_study.folder]
    ringless("backup", tmp_path / "backup", *here)
    import_pictures(study, [tmp_path / "a.jpg", write_noise(tmp_path / "b.jpg", 2)], individual="Oops", relabel=True)
    send(study, "oak", [a_read(5)])
    revoke_station(study, "oak")
    next((study.media / "oak").rglob("*.jpg")).unlink()
    ringless("restore", tmp_path / "backup", *here)
    assert [row.individual for row in rows(study, schema.labels)] == ["Ada"]
    assert (len(rows(study, schema.reads)), len(_files(study)), rows(study, schema.stations)[0].revoked) == (2, 2, True)
    with closing(sqlite3.connect(next(study.folder.glob("before-restore/*/study.sqlite")))) as before:
        assert before.execute("SELECT individual FROM labels").fetchall() == [("Oops",)] * 2


def test_a_study_moves_to_postgresql_and_back_whole(trained, postgres, ringless, tmp_path):
    studies = [_filled(trained, tmp_path)]
    ringless("deploy", "--study", trained.folder)
    for name, options in (("there", ["--database", postgres()]), ("back", [])):
        ringless("backup", tmp_path / f"to {name}", "--study", studies[-1].folder)
        ringless("restore", tmp_path / f"to {name}", *options, "--study", tmp_path / name)
        ringless("check", "--study", tmp_path / name)
        studies.append(Study(tmp_path / name))
    assert [study.store.dialect.name for study in studies] == ["sqlite", "postgresql", "sqlite"]
    for table in set(schema.metadata.sorted_tables) - {schema.stations, schema.days}:
        assert len({tuple(sorted(map(repr, rows(study, table)))) for study in studies}) == 1, table
    # A restore marks every day to be digested again, and a read's neighbouring days too.
    days = [{row[:2] for row in rows(study, schema.days)} for study in studies]
    assert days[0] <= days[1] == days[2]
    there = ["--study", tmp_path / "there"]
    assert "Nothing is new" in ringless("retrain", "--only", "finder", *there)
    ringless("station", "group", "tits", "oak", *there)
    ringless("deploy", "1", "--group", "tits", *there)


def test_a_ruined_database_is_named_never_backed_up_and_restored(study, ringless, tmp_path):
    here = ["--study", _filled(study, tmp_path).folder]
    ringless("backup", tmp_path / "backup", *here)
    study.store.dispose()
    (study.folder / "study.sqlite").rename(tmp_path / "old")
    for file in study.folder.glob("study.sqlite-*"):
        file.unlink()
    (study.folder / "study.sqlite").write_bytes(b"rot" * 5000)
    assert "database is damaged" in ringless("check", *here, fails=True)
    ringless("backup", tmp_path / "backup", *here, fails=True)
    ringless("restore", tmp_path / "backup", *here)
    assert len(_files(Study(study.folder))) == 2


def test_a_backup_goes_nowhere_that_it_could_do_harm(study, ringless, tmp_path):
    other, backup = make_study(tmp_path / "other"), tmp_path / "backup"
    ringless("backup", backup, "--study", _filled(study, tmp_path).folder)
    for command, cause in (
        (["backup", backup], "another study"),
        (["restore", backup], "another study"),
        (["backup", other.folder / "copy"], "would be lost with it"),
        (["backup", study.folder], "not a backup"),
    ):
        assert cause in ringless(*command, "--study", other.folder, fails=True)
    assert {file.stat().st_mode & 0o777 for file in backup.glob("*/*.[kt][eo]*")} == {0o600}


@pytest.mark.parametrize("change", ["pictures SET path = '../../x' || id", "stations SET name = '../x'"])
def test_no_path_in_a_backup_leaves_the_study(change, study, ringless, tmp_path):
    ringless("backup", tmp_path / "backup", "--study", _filled(study, tmp_path).folder)
    with closing(sqlite3.connect(tmp_path / "backup/study.sqlite")) as forged, forged:
        forged.execute(f"UPDATE {change}")
    assert "leads out of" in ringless("restore", tmp_path / "backup", "--study", tmp_path / "new", fails=True)
    assert not list(tmp_path.glob("x*"))


def test_a_key_that_others_can_read_is_noticed(study, ringless):
    (study.folder / "keys/signing.key").chmod(0o644)
    assert "signing.key could be read" in ringless("check", "--repair", "--study", study.folder, fails=True)
    ringless("check", "--study", study.folder)


def test_a_backup_mends_a_damaged_copy_and_gives_the_study_back_what_it_lost(study, ringless, tmp_path):
    here, backup, whole = ["--study", _filled(study, tmp_path).folder], tmp_path / "disk", _files(study)
    (backup / "lost+found").mkdir(parents=True)
    ringless("backup", backup, *here)
    copy = next((backup / "media/oak").rglob("*.jpg"))
    copy.write_bytes(b"JPEG")
    (backup / "keys/broker.key").write_bytes(b"rot")
    assert "1 files in the backup were damaged" in ringless("backup", backup, *here)
    assert copy.read_bytes() == b"jpeg"
    assert (backup / "keys/broker.key").read_bytes() == study.keys.certificate_key.read_bytes()
    for command in ("backup", "restore"):
        for file in study.media.rglob("*.jpg"):
            file.write_bytes(b"rot")
        ringless("check", "--repair", *here, fails=True)
        ringless(command, backup, *here)
        assert _files(study) == whole


def test_a_restore_can_be_taken_back_and_keeps_a_renewed_stations_file(any_study, ringless, tmp_path):
    study, here = _filled(any_study, tmp_path), ["--study", any_study.folder]
    ringless("backup", tmp_path / "backup", *here)
    import_pictures(study, [write_noise(tmp_path / "b.jpg", 2)], individual="Bea")
    ringless("station", "renew", "oak", *here)
    later, renewed = _files(study), (study.folder / "stations/oak.toml").read_bytes()
    said = ringless("restore", tmp_path / "backup", *here)
    assert len(_files(study)) == 2 and (study.folder / "stations/oak.toml").read_bytes() == renewed
    ringless("restore", re.search(r"`ringless restore (.+)`", said)[1], *here)
    assert _files(study) == later and {row.individual for row in rows(study, schema.labels)} == {"Ada", "Bea"}


@pytest.mark.parametrize("step", ["copy_media", "_load", "regain_awaited", "settings.save"])
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_interrupted_restore_can_be_run_again(step, database, study, ringless, tmp_path, monkeypatch, request):
    def interrupted(*_):
        raise OSError("the disk was pulled out")

    ringless("backup", tmp_path / "backup", "--study", _filled(study, tmp_path).folder)
    command = ["restore", tmp_path / "backup", "--study", tmp_path / "new"]
    command += ["--database", request.getfixturevalue("postgres")()] if database == "postgresql" else []
    with monkeypatch.context() as patch:
        patch.setattr(f"ringless_server.backup.restore.{step}", interrupted)
        ringless(*command, fails=True)
    ringless(*command)
    assert _files(Study(tmp_path / "new")) == _files(study)
    assert not (tmp_path / "new/.restoring").exists()


def test_a_census_from_the_pages_is_in_the_backup(study, ringless, tmp_path):
    (result := study.folder / "jobs/census-1/census.csv").parent.mkdir(parents=True)
    result.write_text("file,cluster")
    ringless("backup", tmp_path / "backup", "--study", study.folder)
    ringless("restore", tmp_path / "backup", "--study", tmp_path / "new")
    assert (tmp_path / "new/jobs/census-1/census.csv").read_text() == "file,cluster"


def test_a_key_that_is_damaged_in_the_backup_never_replaces_the_studys(study, ringless, tmp_path):
    ringless("backup", backup := tmp_path / "backup", "--study", study.folder)
    before = study.keys.public, study.keys.server_password
    (backup / "keys/signing.key").write_bytes(bytes(range(32)))
    (backup / "keys/server.password").write_text("altered")
    ringless("restore", backup, "--study", study.folder)
    assert (study.keys.public, study.keys.server_password) == before
    assert "signing.key is damaged" in ringless("restore", backup, "--study", tmp_path / "new", fails=True)


def test_a_studys_media_may_lie_behind_a_link_and_a_backups_may_not(study, ringless, tmp_path):
    here, backup = ["--study", _filled(study, tmp_path).folder], tmp_path / "backup"
    (study.media / "oak").symlink_to((study.media / "oak").rename(tmp_path / "other disk"))
    assert "is whole" in ringless("check", *here)
    assert "2 new media files" in ringless("backup", backup, *here)
    (backup / "media/oak").symlink_to((backup / "media/oak").rename(tmp_path / "elsewhere"))
    assert "leads out of" in ringless("restore", backup, "--study", tmp_path / "new", fails=True)
