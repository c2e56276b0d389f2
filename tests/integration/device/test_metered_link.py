from ringless_device.storage.budget import Budget
from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from scaffold import a_picture, a_read, rows, wait_for


def _picture(journal, seconds, size, **changes):
    journal.add_picture(picture := a_picture(seconds, bytes(size), **changes), bytes(size))
    return picture


def test_a_metered_link_sends_every_record_and_then_the_best_pictures_that_fit(study, tmp_path):
    settings, journal = add_station(study, "oak", daily_mb=3), Journal(tmp_path / "card")
    pictures = [_picture(journal, second, 400_000, tag=None) for second in range(5)]
    tagged = [_picture(journal, second, 400_000) for second in range(3)]
    journal.add(*(a_read(second) for second in range(1000)))
    with (
        running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"),
        running("ringless_device", "sync", "--settings", settings, "--data", journal.folder, log=tmp_path / "log"),
    ):
        wait_for(lambda: not Budget(journal, 3).allows_media or journal.backlog()[0] == 0)
        journal.add(a_read(2000))
        wait_for(lambda: len(rows(study, schema.reads)) == 1001)
    arrived = {row.id for row in rows(study, schema.pictures) if row.arrived}
    assert {picture.id for picture in tagged} <= arrived and len(arrived) < len(pictures + tagged) - 1
