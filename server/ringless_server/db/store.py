"""Opening a study's database, SQLite or PostgreSQL, brought up to this release's schema."""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Executable, Table, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from ringless_shared.errors import RinglessError

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

type Values = dict[str, Any]
"""A row of any table, by column."""

MIGRATIONS = Path(__file__).with_name("migrations")
DATABASE = "study.sqlite"

# A receipt lets a station delete its copy, so a commit must have reached the disk.
_ON_CONNECTING = {
    "sqlite": (
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        "PRAGMA foreign_keys = ON",
        "PRAGMA cache_size = -16000",
    ),
    "postgresql": ("SET synchronous_commit = on", "COMMIT"),
}

_upserts: dict[tuple[str | Table, ...], Executable] = {}
"""By dialect, table and columns. Building one takes longer than running it, and an import runs one for each file."""


def engine_for(place: Path | str) -> Engine:
    """`place` is an SQLite file, or a PostgreSQL URL."""
    if isinstance(place, Path):
        engine = create_engine(URL.create("sqlite", database=str(place)), connect_args={"timeout": 120})
    else:
        try:
            engine = create_engine(make_url(place).set(drivername="postgresql+psycopg"), pool_pre_ping=True)
        except (ArgumentError, ValueError):
            raise RinglessError("a database URL is postgresql://USER:PASSWORD@HOST/NAME") from None
        except ImportError:
            raise RinglessError("PostgreSQL needs Ringless's [postgres] extra") from None

    @event.listens_for(engine, "connect")
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        for statement in _ON_CONNECTING[engine.dialect.name]:
            connection.execute(statement)

    return engine


def open_store(place: Path | str, folder: Path, new: bool = False) -> Engine:
    engine = engine_for(place)
    # Revisions are numbered, which spares every command the import of Alembic.
    newest = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    try:
        with FileLock(folder / "study.lock"), engine.begin() as connection:
            versioned = connection.dialect.has_table(connection, "alembic_version")
            if versioned == new:
                raise RinglessError(f"{engine.url} {'already holds a' if new else 'holds no'} study")
            found = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else ""
            if found > newest:
                raise RinglessError(
                    f"the database has schema {found}, and this release knows up to {newest}. Upgrade Ringless."
                )
            if found != newest:
                _upgrade(connection)
    except DatabaseError as error:
        engine.dispose()
        raise RinglessError(f"{engine.url} cannot be opened: {str(error.orig).splitlines()[0]}") from None
    return engine


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    begin_at_once(connection)
    command.upgrade(config, "head")


def begin_at_once(connection: Connection) -> None:
    """SQLite's driver would run reads and schema changes outside any transaction."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def insert(connection: Connection, table: Table) -> "sqlite.Insert | postgresql.Insert":
    """An insert that can say what to do on a conflict."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def add_new(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(insert(connection, table).on_conflict_do_nothing(), rows)


def put(connection: Connection, table: Table, row: Values) -> None:
    shape: tuple[str | Table, ...] = (connection.dialect.name, table, *row)
    if shape not in _upserts:
        new = insert(connection, table)
        values = {column: new.excluded[column] for column in row}
        _upserts[shape] = new.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
    connection.execute(_upserts[shape], row)


def explain_failure(error: Exception) -> str | None:
    """For a failure of the database that is no fault in Ringless, such as a full disk or a lost connection."""
    cause = error.orig if isinstance(error, DatabaseError) else error
    if type(cause) is sqlite3.DatabaseError:
        return f"the database is damaged: {cause}. Run `ringless check`."
    if isinstance(error, OperationalError | sqlite3.OperationalError):
        return f"the database failed: {str(cause).splitlines()[0]}. What was stored before is safe; try again."
    return None
