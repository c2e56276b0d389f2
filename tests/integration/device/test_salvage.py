"""Journals that the card has damaged."""

import random
import shutil
import sqlite3
import subprocess
import sys

import pytest

from ringless_device.simulated.reader import SimulatedReader
from ringless_device.storage.journal import Journal
from ringless_device.storage.journal_file import lay_ballast
from ringless_device.storage.salvage import salvage, unsalvaged
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from scaffold import BOOT, TAG, a_picture, a_read, rows, stamp, wait_for

PAGE = 4096


def _a_season(card):
    """Returns the records' ids, all of which lie in the main file."""
    journal, records = Journal(card), [a_read(second) for second in range(600)]
    journal.add(*records)
    for second in range(5):
        records.append(a_picture(second, b"jpeg %d" % second))
        journal.add_picture(records[-1], b"jpeg %d" % second)
    records.append(
        journal.add_sound(b"flac", False, purpose="recording", stamp=stamp(0), take=BOOT, offset=0, seconds=60)
    )
    journal.set_notes(running="0001-abcdef")
    journal._read("PRAGMA wal_checkpoint(TRUNCATE)")
    return {record.id for record in records}


def _overwrite(card, offset, content):
    # From another process: closing the file in this one would drop SQLite's locks.
    script = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(int(sys.argv[2])); f.write(sys.stdin.buffer.read())"
    subprocess.run([sys.executable, "-c", script, card / "journal.sqlite", str(offset)], input=content, check=True)


@pytest.mark.parametrize("page", [0, 1, 30, "a record"])
def test_whatever_is_whole_is_salvaged_and_collecting_goes_on(page, tmp_path):
    before = _a_season(tmp_path / "sound")
    card = shutil.copytree(tmp_path / "sound", tmp_path / "card", ignore=shutil.ignore_patterns("*-shm", "*-wal"))
    content = (card / "journal.sqlite").read_bytes()
    if page == "a record":
        _overwrite(card, content.rindex(b'"tag":"'), b"\xff")
    else:
        _overwrite(card, page * PAGE, random.Random(1).randbytes(PAGE))
    destroyed = {key for key in before if f'"id":"{key}"'.encode() not in (card / "journal.sqlite").read_bytes()}

    journal = Journal(card)
    journal.unsent_records(9999)
    journal.add(after := a_read(999))
    assert unsalvaged(card)
    next(salvage(journal))  # And a power cut.
    list(salvage(journal))
    found = {record.id for record in journal.unsent_records(9999)}
    assert len(before - destroyed - found) <= 1 and found - before == {after.id} and len(destroyed) < 20
    assert journal.last_read() == after and not unsalvaged(card)
    assert (journal.unscanned(), journal.counts()["unsent"] + (page == "a record")) == (1, 5)
    assert journal.note("running") == (None if page == 0 else "0001-abcdef")


def test_daemons_that_are_running_lose_no_read_to_it(study, tmp_path):
    card, reader = tmp_path / "card", SimulatedReader(tmp_path / "usb")
    options = ["--settings", add_station(study, "oak", reader={"port": str(tmp_path / "usb")}), "--data", card]
    before, journal = _a_season(card), Journal(card)
    with running("ringless_device", "reader", *options, log=tmp_path / "log"):
        wait_for(lambda: journal.note("reader"))
        for _ in range(2):
            reader.send(TAG)
        wait_for(lambda: journal.counts()["read"] == 602)
        (root,) = journal._read("SELECT rootpage FROM sqlite_master WHERE name = 'sounds'")[0]
        _overwrite(card, (root - 1) * PAGE, bytes(PAGE))
        # Unless it is built with secure_delete, SQLite leaves stale copies of some rows, which nothing ever reads.
        content = (card / "journal.sqlite").read_bytes()
        bodies = (read.model_dump_json().encode() for read in journal.unsent_records(600))
        _overwrite(card, content.index(next(body for body in bodies if content.count(body) == 1)), b"?")
        with (
            running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"),
            running("ringless_device", "sync", *options, log=tmp_path / "log"),
        ):
            wait_for(lambda: list(card.glob("damaged/*")))
            for _ in range(3):
                reader.send(TAG)
            wait_for(
                lambda: len(rows(study, schema.reads)) == 604 and not unsalvaged(card) and not journal.backlog()[0]
            )
    assert (
        len(before - {row.id for table in (schema.reads, schema.pictures, schema.sounds) for row in rows(study, table)})
        == 1
    )
    assert sum(bool(row.arrived) for row in rows(study, schema.pictures)) == 5


def test_a_damaged_card_is_imported_as_far_as_it_is_whole(study, ringless, tmp_path):
    add_station(study, "oak")
    _a_season(tmp_path / "card")
    _overwrite(tmp_path / "card", 0, bytes(PAGE))
    text = ringless("import", "card", tmp_path / "card", "--station", "oak", "--study", study.folder)
    assert "6 new files" in text and "every whole record was taken" in text
    assert len(rows(study, schema.reads)) == 600


def test_an_utterly_full_card_still_has_room_for_the_journal(tmp_path):
    (card := tmp_path / "card").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "card", card], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted without root")
    try:
        journal = Journal(card)
        lay_ballast(card)
        for expected in ("kept", "refused"):
            with pytest.raises(OSError, match="No space"), (card / expected).open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(4096))
            if expected == "kept":
                journal.add(a_read(1))
        with pytest.raises(sqlite3.OperationalError):
            journal.add(a_read(2))
        assert journal.counts()["read"] == 1 and not unsalvaged(card)
    finally:
        subprocess.run(["umount", "--lazy", card], check=True)
