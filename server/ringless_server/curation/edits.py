"""One row's alteration, and the days that it puts out of date."""

import json
from collections.abc import Iterable
from datetime import date
from functools import cache
from itertools import batched
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Date, Executable, Table, bindparam, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch, touch_known, touch_media
from ringless_server.db.store import Values, put
from ringless_server.evidence.names import Names

_ABOUT_MEDIA = {
    schema.labels: (schema.pictures, "picture"),
    schema.outlines: (schema.pictures, "picture"),
    schema.call_labels: (schema.sounds, "call"),
    schema.sound_kinds: (schema.sounds, "sound"),
}
_AT_ONCE = 500


class Edit(NamedTuple):
    """None stands for no row."""

    table: Table
    key: Values
    before: Values | None
    after: Values | None

    @property
    def key_text(self) -> str:
        return json.dumps(self.key, sort_keys=True, default=str)

    def as_row(self, change: int, turn: int) -> Values:
        before, after = json.loads(json.dumps([self.before, self.after], default=str))
        place = {"change": change, "turn": turn, "table_name": self.table.name, "key": self.key_text}
        return place | {"before": before, "after": after}

    @classmethod
    def from_row(cls, name: str, key: str, before: Values | None, after: Values | None) -> "Edit":
        table = schema.metadata.tables[name]

        def typed(row: Values) -> Values:
            dates = [column for column, value in row.items() if value and isinstance(table.c[column].type, Date)]
            return row | {column: date.fromisoformat(row[column]) for column in dates}

        return cls(table, typed(json.loads(key)), before and typed(before), after and typed(after))


def _where(table: Table, key: Values) -> list[ColumnElement[bool]]:
    return [table.c[name] == value for name, value in key.items()]


@cache
def _select_by(table: Table, *columns: str) -> Executable:
    """Building a statement takes longer than running it, and an import reads a row for each file."""
    return select(table).where(*(table.c[name] == bindparam(name) for name in columns))


def read_row(connection: Connection, table: Table, key: Values) -> Values | None:
    row = connection.execute(_select_by(table, *key), key).first()
    return row._asdict() if row else None


def edit_row(connection: Connection, table: Table, key: Values, values: Values | None) -> Edit:
    """Columns that `values` leaves out stay as they are. None deletes the row."""
    before = read_row(connection, table, key)
    after = None if values is None else (before or dict.fromkeys(table.c.keys())) | key | values
    if after is None:
        connection.execute(table.delete().where(*_where(table, key)))
    elif after != before:
        put(connection, table, after)
    return Edit(table, key, before, after)


def touch_edited(connection: Connection, edits: Iterable[Edit]) -> None:
    """Mark the days whose pictures, calls or questions were edited."""
    for some in batched(edits, _AT_ONCE, strict=False):
        for about, (table, column) in _ABOUT_MEDIA.items():
            touch_media(connection, table, (edit.key[column] for edit in some if edit.table is about))
        media = (edit for edit in some if edit.table in (schema.pictures, schema.sounds))
        touch(connection, ((row["station"], row["day"]) for edit in media for row in (edit.before, edit.after) if row))
        if answered := [edit.key["id"] for edit in some if edit.table is schema.reviewed]:
            for table in (schema.doubts, schema.pictures, schema.sounds, schema.visits):
                places = select(*table.c["station", "day"]).where(table.c.id.in_(answered))
                touch(connection, connection.execute(places).all())


def touch_renamed(connection: Connection, before: Names, after: Names) -> None:
    """Mark the days on which birds are now told apart differently. A plain rename needs none."""
    days = schema.days.c
    touch_known(connection, days.touched != days.digested)  # They may be being digested with the old names.
    rows = connection.execute(select(*days["station", "day", "names"]).where(days.touched == days.digested)).all()
    mentioned = {name for row in rows for name in row.names or ()}
    redated = {name for name in mentioned if before.dates_of(name) != after.dates_of(name)}
    birds = {name: (before(name), after(name)) for name in mentioned}

    def differs(names: list[str]) -> bool:
        pairs = {birds[name] for name in names}
        regrouped = any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))
        return regrouped or not redated.isdisjoint(names)

    touch(connection, ((row.station, row.day) for row in rows if differs(row.names or [])))
