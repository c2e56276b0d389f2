"""A filling card, a backlog of recognition, and a metered link."""

import shutil
import uuid
from types import SimpleNamespace

import pytest

from ringless_device.daemons import recognition
from ringless_device.daemons.health import heartbeat
from ringless_device.storage.budget import Budget
from ringless_device.storage.disk_space import DAY, days_left, free_space, note_growth
from ringless_device.storage.journal import SCANNED, Journal
from ringless_shared.records import Identification
from scaffold import BOOT, a_picture, a_read, a_station, stamp

SIZE = 1000


@pytest.fixture
def card(tmp_path, monkeypatch):
    """A journal on a card whose free space is `space`, less its media."""
    card = SimpleNamespace(journal=Journal(tmp_path / "card"), space=0)

    def usage(_):
        media = [file for pattern in ("*.jpg", "*.flac") for file in card.journal.folder.rglob(pattern)]
        return SimpleNamespace(total=10**12, free=card.space - sum(file.stat().st_size for file in media))

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return card


def _picture(journal, seconds=0, size=SIZE, **changes):
    journal.add_picture(picture := a_picture(seconds, bytes(size), **changes), bytes(size))
    return picture


def _recording(journal):
    return journal.add_sound(bytes(SIZE), False, purpose="recording", stamp=stamp(0), take=BOOT, offset=0, seconds=60)


def test_files_go_in_order_of_value_and_are_counted(card):
    journal = card.journal
    tagged, unscanned, untagged = _picture(journal), _recording(journal), _picture(journal, tag=None)
    scanned, delivered = _recording(journal), _picture(journal)
    journal.set_scan([scanned.id], SCANNED)
    journal.set_delivered([delivered.id])
    journal.add(a_read(1))
    reserve, order = 10**9, [delivered, scanned, untagged, unscanned, tagged]
    for gone, record in enumerate(order):
        level = reserve if gone < 2 else reserve // 2
        card.space = level + SIZE * (len(order) - gone)
        assert free_space(journal, reserve) == []
        card.space -= 1
        assert free_space(journal, reserve) == [record.id]
        assert not journal.path_of(record).exists()
    what = ["scanned recordings", "untagged pictures", "unscanned recordings", "tagged pictures"]
    assert heartbeat(journal).dropped == {f"{sort} deleted to make room": 1 for sort in what}
    assert len(journal.unsent_records(99)) == 6, "the server still hears of each"
    assert journal.send_recordings([scanned.id]) == [scanned.id]


def test_a_season_is_thinned_and_not_cut_short(card):
    for second in range(100):
        _picture(card.journal, second)
    card.space = 10**9 // 2 + 50 * SIZE
    free_space(card.journal, 10**9)
    kept = [picture.stamp.monotonic for picture in card.journal.unconfirmed_files("tag", 999)]
    assert len(kept) == 50 and min(kept) < 25 and max(kept) > 75


def test_reads_go_last_of_all(card):
    journal = card.journal
    journal.add(*(a_read(second) for second in range(4000)))
    journal.add(*(Identification(id=uuid.uuid4().hex, picture=BOOT, bundle="b", birds=()) for _ in range(100)))
    card.space = 30_000_000
    free_space(journal, 10**9)
    assert heartbeat(journal).dropped == {}
    card.space = 1_000_000
    free_space(journal, 10**9)
    dropped, left = heartbeat(journal).dropped, journal.counts()["read"]
    assert dropped == {"identifications deleted to make room": 100, "reads deleted to make room": 4000 - left}
    assert left > 0 and journal.last_read().stamp.monotonic == 3999


def test_what_the_server_has_is_forgotten_before_anything_is_lost(card):
    journal, reads = card.journal, [a_read(second) for second in range(6000)]
    journal.add(*reads)
    journal.set_received(read.id for read in reads[:-10])
    free_space(journal, 10**9)
    assert (journal.counts()["read"], heartbeat(journal).dropped) == (10, {})


def test_days_left_follow_the_stations_own_pace(card, study):
    settings, card.space = a_station(study, reserve_mb=0, camera={"width": 320, "height": 240}), 10**9
    guess = days_left(settings, card.journal)
    note_growth(card.journal, 0)
    for _ in range(20):
        card.journal.add(a_picture(0, b"x").model_copy(update={"size": 40_000_000}))
        note_growth(card.journal, DAY)
    assert guess > 40 and days_left(settings, card.journal) == pytest.approx(25, rel=0.1)


def test_a_backlog_of_recognition_is_bounded(study, tmp_path, monkeypatch):
    monkeypatch.setattr(recognition, "LONGEST_BACKLOG", 30)
    journal = Journal(tmp_path)
    journal.add(*(a_picture(second, b"x") for second in range(100)))
    recognition.Recognition(a_station(study), journal).step(SimpleNamespace(now=lambda: stamp(100)))
    beat = heartbeat(journal)
    assert (beat.unrecognised, beat.dropped) == (30, {"pictures not recognised for lack of time": 70})
    assert beat.unsent == 200


def test_a_budget_outlives_a_restart_and_not_the_day(tmp_path):
    budget = Budget(Journal(tmp_path), 1)
    budget.follow_day(DAY)
    budget.count(900_000)
    budget = Budget(Journal(tmp_path), 1)
    assert (budget.allows_records, budget.allows_media) == (True, False)
    budget.count(100_000)
    assert not budget.allows_records
    budget.follow_day(2 * DAY)
    assert budget.allows_media
