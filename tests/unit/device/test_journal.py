import sqlite3

import pytest

from ringless_device.storage.journal import Journal
from ringless_shared.errors import RinglessError
from scaffold import a_read


def test_a_record_is_kept_once_and_waits_for_its_receipt(tmp_path):
    read = a_read(1)
    Journal(tmp_path).add(read, read)
    journal = Journal(tmp_path)
    assert journal.unsent_records(10) == [read]
    journal.set_received([read.id])
    assert journal.backlog() == (0, 0)


def test_a_journal_from_a_later_release_is_left_alone(tmp_path):
    Journal(tmp_path)
    sqlite3.connect(tmp_path / "journal.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(RinglessError, match="Upgrade"):
        Journal(tmp_path)
