"""Copying a study's database while it is in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Engine, Table, select
from sqlalchemy.exc import DatabaseError

from ringless_server.db import schema
from ringless_server.db.store import add_new, open_store
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


def copy_rows(source: Connection, target: Connection, table: Table, *conditions: ColumnElement[bool]) -> None:
    for rows in source.execute(select(table).where(*conditions).execution_options(yield_per=5000)).partitions():
        add_new(target, table, [row._asdict() for row in rows])


def snapshot(store: Engine, file: Path) -> None:
    """As SQLite, whatever the store is. `file` is replaced only by a sound one."""
    draft = file.with_name(f".{file.name}.part")
    for old in draft.parent.glob(f"{draft.name}*"):
        old.unlink()
    try:
        if store.dialect.name == "sqlite":
            with store.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        else:
            copy = open_store(draft, draft.parent, new=True)
            with store.connect().execution_options(isolation_level="REPEATABLE READ") as source, copy.begin() as target:
                for table in schema.metadata.sorted_tables:
                    copy_rows(source, target, table)
            copy.dispose()
        with closing(sqlite3.connect(draft)) as made:
            made.execute("PRAGMA journal_mode = DELETE")
            if (found := made.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(found)
    except (DatabaseError, sqlite3.DatabaseError) as error:
        draft.unlink(missing_ok=True)
        raise RinglessError(f"the database could not be copied: {getattr(error, 'orig', error)}") from None
    with draft.open("rb+") as written:
        durable.flush(written)
    durable.move(draft, file)


def is_damaged(file: Path) -> bool:
    """Whether an SQLite database is lost or corrupt, and not merely busy, on a full disk or from a later release."""
    if not file.exists() or not file.stat().st_size:
        return True
    try:
        with closing(sqlite3.connect(file)) as database:
            return database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok"
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
