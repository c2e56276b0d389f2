import sqlite3

import pytest

from ringless_device.journal import Journal
from ringless_device.sync import make_room
from ringless_shared.errors import RinglessError
from scaffold import TAG, a_picture, a_read


def test_only_delivered_pictures_make_room(tmp_path):
    journal = Journal(tmp_path)
    unsent, recorded, delivered = pictures = [a_picture(n, bytes([n])) for n in range(3)]
    for n, picture in enumerate(pictures):
        journal.add_picture(picture, bytes([n]))
    journal.set_received([recorded.id, delivered.id])
    journal.set_file([delivered.id], "delivered")
    make_room(journal, reserve=0)
    assert journal.path_of(delivered).exists()
    make_room(journal, reserve=10**18)
    assert [journal.path_of(one).exists() for one in pictures] == [True, True, False]
    assert journal.path_of(unsent).name.startswith(f"{TAG}_2025-05-01_12-00-00")


def test_a_record_is_kept_once_and_waits_for_its_receipt(tmp_path):
    read = a_read(1)
    Journal(tmp_path).add(read, read)
    journal = Journal(tmp_path)
    assert list(journal.unsent_records(10)) == [read.id]
    journal.set_received([read.id])
    assert journal.backlog() == (0, 0)


def test_a_journal_from_a_later_release_is_left_alone(tmp_path):
    Journal(tmp_path)
    sqlite3.connect(tmp_path / "journal.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(RinglessError, match="Upgrade"):
        Journal(tmp_path)
