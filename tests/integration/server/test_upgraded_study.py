"""A database that 0.3.0 really stored opens whole, and its changes can still be undone."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData

from ringless_server.curation.changes import latest_changes, undo
from ringless_server.db import schema
from ringless_server.db.store import MIGRATIONS, engine_for
from ringless_server.evidence.sites import Sites
from ringless_server.exports import tables
from ringless_server.exports.captures import find_captures
from ringless_server.exports.export_filter import choose
from ringless_server.study.folder import Study
from scaffold import OTHER_TAG, TAG, rows, with_settings

STORED = Path(__file__).with_name("released") / "study-0.3.0.sql"
LOGGED = "0620000999"


@pytest.fixture
def stored_rows(tmp_path):
    (tmp_path / "ringless.toml").write_text('format = 2\ntimezone = "Europe/Berlin"\n')
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as old:
        old.executescript(STORED.read_text(encoding="utf-8"))
        names = [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: old.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}


def _birds(study):
    return [(row.individual, row.ring, row.tags, row.visits) for row in tables.birds(choose(study)).rows]


def test_it_opens_whole_and_only_the_wrong_counts_change(stored_rows, tmp_path):
    study = Study(tmp_path)
    with study.store.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        changes = latest_changes(connection, 9)
    del stored_rows["alembic_version"], stored_rows["days"]
    assert {name: len(rows(study, schema.metadata.tables[name])) for name in stored_rows} == stored_rows
    assert [(change.text, change.undone_by) for change in changes[:2]] == [
        ("Renamed Bea to Cid", "bob"),
        ("Named a visit Bea", None),
    ]
    assert Sites(study).at("elm", 0)[1:4] == ("elm", 51.78, -1.34) and rows(study, schema.users)[0].role == "manager"
    # 0.3.0 counted 4 for the logger whose clock was reset, and 3 for Ada, whose last visit the tracker had cut in two.
    assert _birds(study) == [
        (LOGGED, None, LOGGED, 2),
        ("Ada", "B2", TAG, 2),
        ("Bea", None, "", 1),
        ("Zoë", "A1", OTHER_TAG, 1),
    ]
    assert len(find_captures(choose(study), 1, []).occasions) == 3


def test_its_changes_are_undone_in_any_order(stored_rows, tmp_path):
    study = Study(tmp_path)
    undo(study, 2)
    assert [bird for bird in _birds(study) if bird[2] == TAG or bird[0] == "Ada"] == [(TAG, "B2", TAG, 2)]
    for number in (1, 4, 3):
        undo(study, number)
    assert _birds(study) == [(TAG, None, TAG, 3), (OTHER_TAG, None, OTHER_TAG, 1), (LOGGED, None, LOGGED, 2)]


def test_the_same_rows_are_migrated_in_postgresql(stored_rows, postgres, tmp_path):
    url, old, tables_then = postgres(), engine_for(tmp_path / "study.sqlite"), MetaData()
    with engine_for(url).begin() as target, old.connect() as source:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0005")
        tables_then.reflect(source)
        for table in (
            own for own in tables_then.sorted_tables if stored_rows[own.name] and own.name != "alembic_version"
        ):
            target.execute(table.insert(), [row._asdict() for row in source.execute(table.select())])
    expected = _birds(Study(tmp_path))
    study = with_settings(Study(tmp_path), database=url)
    assert _birds(study) == expected
    undo(study, 2)
    assert (TAG, "B2", TAG, 2) in _birds(study)
    study.store.dispose()
