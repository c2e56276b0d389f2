"""The record of changes. Each holds its rows as they were before and after, which is all that undoing needs."""

import getpass
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Table, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch, touch_media
from ringless_server.db.store import begin_at_once, put
from ringless_server.evidence.names import Names
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

Row = dict[str, Any]

_ABOUT_MEDIA = {
    "labels": (schema.pictures, "picture"),
    "outlines": (schema.pictures, "picture"),
    "call_labels": (schema.sounds, "call"),
    "sound_kinds": (schema.sounds, "sound"),
}


def _where(table: Table, key: Row) -> list[Any]:
    return [table.c[name] == value for name, value in key.items()]


def _read(connection: Connection, table: Table, key: Row) -> Row | None:
    row = connection.execute(select(table).where(*_where(table, key))).first()
    return row._asdict() if row else None


def _write(connection: Connection, table: Table, key: Row, row: Row | None) -> None:
    if row is None:
        connection.execute(table.delete().where(*_where(table, key)))
    else:
        put(connection, table, row)


def _settle(connection: Connection, edits: list[Row]) -> None:
    Names(connection)  # It refuses names that lead round in a circle.
    for name, (table, column) in _ABOUT_MEDIA.items():
        touch_media(connection, table, (edit["key"][column] for edit in edits if edit["table"] == name))
    answered = [edit["key"]["id"] for edit in edits if edit["table"] == "reviewed"]
    for table in (schema.doubts, schema.pictures, schema.sounds, schema.visits) if answered else ():
        touch(connection, connection.execute(select(*table.c["station", "day"]).where(table.c.id.in_(answered))).all())


class Change:
    """`text` says what was done. `number` is set at the end, unless nothing was altered."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.text = connection, ""
        self.number: int | None = None
        self.edits: list[Row] = []

    def get(self, table: Table, **key: Any) -> Row | None:
        return _read(self.connection, table, key)

    def set(self, table: Table, key: Row, values: Row | None) -> None:
        """Columns that `values` leaves out stay as they are. None deletes the row."""
        before = _read(self.connection, table, key)
        after = None if values is None else (before or dict.fromkeys(table.c.keys())) | key | values
        if after != before:
            _write(self.connection, table, key, after)
            self.edits.append({"table": table.name, "key": key, "before": before, "after": after})


@contextmanager
def changing(study: Study, author: str | None = None) -> Iterator[Change]:
    with study.store.begin() as connection:
        begin_at_once(connection)
        yield (change := Change(connection))
        if change.edits:
            _settle(connection, change.edits)
            row = {
                "utc": time.time(),
                "author": author or getpass.getuser(),
                "text": change.text,
                "edits": change.edits,
            }
            change.number = connection.scalar(schema.changes.insert().values(row).returning(schema.changes.c.number))


def note(study: Study, author: str, text: str) -> None:
    """For what is undone in its own way, such as a deployment."""
    with study.store.begin() as connection:
        connection.execute(
            schema.changes.insert().values(utc=time.time(), author=author, text=text, edits=[], undone_by="")
        )


def undo(study: Study, number: int, author: str | None = None) -> str:
    with study.store.begin() as connection:
        begin_at_once(connection)
        change = _read(connection, schema.changes, {"number": number}) if 0 < number < 2**31 else None
        if change is None or change["undone_by"] is not None:
            raise RinglessError(f"there is no change {number} to undo")
        for edit in reversed(change["edits"]):
            table = schema.metadata.tables[edit["table"]]
            if _read(connection, table, edit["key"]) != edit["after"]:
                raise RinglessError(f"change {number} has been built on since. Undo the later changes first.")
            _write(connection, table, edit["key"], edit["before"])
        _settle(connection, change["edits"])
        put(connection, schema.changes, change | {"undone_by": author or getpass.getuser(), "undone_utc": time.time()})
    return change["text"]


def latest_changes(connection: Connection, most: int, before: int | None = None) -> list[Any]:
    changes = schema.changes.c
    query = select(*changes["number", "utc", "author", "text", "undone_by"]).where(
        changes.number < (before or 2**31 - 1)
    )
    return list(connection.execute(query.order_by(changes.number.desc()).limit(most)))
