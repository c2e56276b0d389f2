import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from ringless_server.db import schema
from ringless_server.fleet.credentials import add_station
from ringless_server.ingest import storing
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import Batch
from ringless_shared.protocol.transfer import Chunk
from scaffold import TAG, a_picture, a_read, rows, send, table


@pytest.fixture
def study(any_study):
    return any_study


def test_the_migrations_build_the_schema_that_the_code_uses(study):
    with study.store.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_study_from_a_later_release_is_left_alone(study, ringless):
    with study.store.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "Upgrade" in ringless("status", "--study", study.folder, fails=True)


def test_secrets_are_private(study):
    for file in [add_station(study, "oak"), *(study.folder / "keys").iterdir()]:
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_repeat_adds_nothing_and_a_bad_record_blocks_nothing(study):
    good, bad = a_read(1).model_dump(), a_read(2).model_dump() | {"tag": "../../x"}
    for _ in range(2):
        receipt = storing.store_records(study, "oak", Batch(records=[bad, {"id": 5}, good]))
        assert (receipt.stored, receipt.refused) == ([good["id"]], [bad["id"]])
    assert len(rows(study, schema.reads)) == 1
    assert any("tag" in file.read_text() for file in (study.folder / "refused" / "oak").glob("*.reason"))


def test_a_file_is_taken_only_from_the_station_that_recorded_it(study):
    picture = a_picture(0, b"jpeg")
    send(study, "oak", [picture])
    assert storing.store_chunks(study, [("elm", Chunk(picture.id, 0, b"jpeg"))])[0][1].lost
    with pytest.raises(RinglessError):
        storing.checked_chunk(Chunk("../keys/signing.key", 0, b"jpeg").pack())
    ((_, held),) = storing.store_chunks(study, [("oak", Chunk(picture.id, at, b"jpeg"[at : at + 2])) for at in (0, 2)])
    assert held.size == 4
    (file,) = (study.media / "oak" / "2025-05-01").iterdir()
    assert file.name.startswith(f"{TAG}_2025-05-01_14-00-00+0200")


def test_reads_are_exported_in_the_studys_zone(study, ringless, tmp_path):
    send(study, "oak", [a_read(1.5)])
    ringless("--study", study.folder, "export", "reads", "--csv", tmp_path / "reads.csv")
    (row,) = table(tmp_path / "reads.csv")
    assert (row["tag"], row["time"], row["station"]) == (TAG, "2025-05-01T14:00:01.500+02:00", "oak")


def test_a_record_that_the_database_cannot_hold_blocks_nothing(study):
    odd, good = a_read(1).model_copy(update={"reader": "a\0b"}), a_read(2)
    receipt = storing.store_records(study, "oak", Batch(records=[odd.model_dump(), good.model_dump()]))
    assert good.id in receipt.stored and {*receipt.stored, *receipt.refused} == {odd.id, good.id}
    assert {row.id for row in rows(study, schema.reads)} == set(receipt.stored)


def test_one_station_cannot_fill_the_disk_with_nonsense(study, monkeypatch):
    monkeypatch.setattr(storing, "_MOST_SET_ASIDE", 10)
    for number in range(25):
        storing.set_aside(study, "oak", b"%d" % number * 200_000, "nonsense")
    assert sum(file.stat().st_size for file in (study.folder / "refused/oak").iterdir()) < 11 * 100_000


def test_a_database_holds_one_study(postgres, ringless, tmp_path):
    ringless("init", tmp_path / "first", "--database", url := postgres())
    assert "already holds a study" in ringless("init", tmp_path / "second", "--database", url, fails=True)
    assert not (tmp_path / "first/study.sqlite").exists()
    text = ringless("init", tmp_path / "third", "--database", f"postgresql://me:secret@/x?host={tmp_path}", fails=True)
    assert "cannot be opened" in text and "secret" not in text
