"""Opening a study's database, brought up to this release's schema."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, inspect, text
from sqlalchemy.dialects.sqlite import insert

from ringless_shared.errors import RinglessError

MIGRATIONS = Path(__file__).with_name("migrations")


def open_store(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 120})

    @event.listens_for(engine, "connect")
    def _configure(connection: Any, _record: Any) -> None:
        # A receipt lets a station delete its copy, so a commit must have reached the disk.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    # Revisions are numbered, which spares every command the import of Alembic.
    newest = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    with FileLock(path.with_suffix(".lock")), engine.begin() as connection:
        versioned = inspect(connection).has_table("alembic_version")
        found = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else ""
        if found > newest:
            raise RinglessError(f"{path} has schema {found}, and this release knows up to {newest}. Upgrade Ringless.")
        if found != newest:
            _upgrade(connection)
    return engine


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    connection.exec_driver_sql("BEGIN")  # The driver would run schema changes outside any transaction.
    command.upgrade(config, "head")


def add_new(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(insert(table).on_conflict_do_nothing(), rows)


def put(connection: Connection, table: Table, row: dict[str, Any]) -> None:
    connection.execute(
        insert(table).values(row).on_conflict_do_update(index_elements=list(table.primary_key), set_=row)
    )
