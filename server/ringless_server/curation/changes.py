"""The record of changes. Each holds its rows as they were before and after, which is all that undoing needs."""

import getpass
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from typing import NamedTuple

from sqlalchemy import Connection, Table, func, select
from sqlalchemy.exc import IntegrityError

from ringless_server.curation.edits import Edit, edit_row, read_row, touch_edited, touch_renamed
from ringless_server.curation.imported import forget_empty_stations, set_files_aside, take_back_import
from ringless_server.curation.undoing import take_back
from ringless_server.db import schema
from ringless_server.db.store import Values, begin_at_once
from ringless_server.evidence.names import NAME_TABLES, Names, folded, recorded_names
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.tag_spellings import whole_tag

_AT_ONCE = 500


class ChangeRow(NamedTuple):
    number: int
    utc: float
    author: str
    text: str
    undone_by: str | None


class Change:
    """`text` says what was done. `number` is set at the end, unless nothing was altered."""

    def __init__(self, connection: Connection, text: str = "", number: int | None = None) -> None:
        self.connection, self.text, self.number = connection, text, number
        self.edits: list[Edit] = []
        self._names_before: Names | None = None

    @cached_property
    def names(self) -> Names:
        """As they are with this change's edits so far."""
        return Names(self.connection)

    @cached_property
    def recorded_names(self) -> dict[str, str]:
        """The names in labels and models' answers, by their folded form."""
        return {folded(name): name for name in sorted(recorded_names(self.connection), reverse=True)}

    def get(self, table: Table, **key: object) -> Values | None:
        return read_row(self.connection, table, key)

    def _write(self, table: Table, key: Values, values: Values | None) -> Edit:
        if table not in NAME_TABLES:
            return edit_row(self.connection, table, key, values)
        names, self._names_before = self.names, self._names_before or Names(self.connection)
        edit = edit_row(self.connection, table, key, values)
        names.apply(table, edit.before, edit.after)
        return edit

    def set(self, table: Table, key: Values, values: Values | None) -> None:
        """Columns that `values` leaves out stay as they are. None deletes the row."""
        edit = self._write(table, key, values)
        if edit.after != edit.before:
            self.edits.append(edit)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block raises an error, its edits are taken back and the rest of the change stands."""
        kept = len(self.edits)
        try:
            yield
        except Exception:
            while len(self.edits) > kept:
                edit = self.edits.pop()
                self._write(edit.table, edit.key, edit.before)
            raise

    def _new_names(self, before: Names) -> dict[str, str]:
        """Each name that this change brought in, with the name or tag that the bird went by until then."""
        links = [edit.after for edit in reversed(self.edits) if edit.table is schema.aliases and edit.after]
        found = {link["individual"]: link["name"] for link in links}
        found = {name: old for name, old in found.items() if not whole_tag(name) and before.spelling(name) != name}
        return {name: found[name] for name in found.keys() - recorded_names(self.connection)} if found else {}

    def record(self, author: str | None) -> None:
        connection, changes, edits = self.connection, schema.changes, schema.edits
        touch_edited(connection, self.edits)
        new_names = {}
        if self._names_before:
            touch_renamed(connection, self._names_before, self.names)
            new_names = self._new_names(self._names_before)
        if self.number is None:
            self.number = add_change(connection, author, self.text)
        this = changes.c.number == self.number
        new_names |= connection.scalar(select(changes.c.new_names).where(this)) or {}
        connection.execute(changes.update().where(this).values(text=self.text, new_names=new_names))
        last = connection.scalar(select(func.max(edits.c.turn)).where(edits.c.change == self.number)) or 0
        for some in batched(enumerate(self.edits, last + 1), _AT_ONCE, strict=False):
            connection.execute(edits.insert(), [edit.as_row(self.number, turn) for turn, edit in some])


def add_change(connection: Connection, author: str | None, text: str, undone_by: str | None = None) -> int:
    """Returns the number of a new change, which has no edits yet."""
    row = {"utc": time.time(), "author": author or getpass.getuser(), "text": text, "undone_by": undone_by}
    return connection.execute(schema.changes.insert().values(row).returning(schema.changes.c.number)).scalar_one()


@contextmanager
def recording(
    connection: Connection, text: str = "", author: str | None = None, number: int | None = None
) -> Iterator[Change]:
    """Within the caller's transaction. With a `number`, the edits are added to that change."""
    yield (change := Change(connection, text, number))
    if change.edits or number is not None:
        change.record(author)


@contextmanager
def changing(study: Study, author: str | None = None) -> Iterator[Change]:
    with study.store.begin() as connection:
        begin_at_once(connection)
        with recording(connection, author=author) as change:
            yield change


def note(study: Study, author: str, text: str) -> None:
    """For what is undone in its own way, such as a deployment."""
    with study.store.begin() as connection:
        add_change(connection, author, text, undone_by="")


def undo(study: Study, number: int, author: str | None = None) -> str:
    """Returns what the change had done."""
    with study.store.begin() as connection:
        begin_at_once(connection)
        change = read_row(connection, schema.changes, {"number": number}) if 0 < number < 2**31 else None
        if change is None or change["undone_by"] is not None:
            raise RinglessError(f"there is no change {number} to undo")
        try:
            files = take_back_import(study, connection, number)
            take_back(study, connection, number, change["new_names"] or {})
        except IntegrityError:
            raise RinglessError(f"change {number} has been built on since. Undo the later changes first.") from None
        forget_empty_stations(connection)
        undone = {"undone_by": author or getpass.getuser(), "undone_utc": time.time()}
        edit_row(connection, schema.changes, {"number": number}, undone)
    folder = set_files_aside(study, number, files)
    return f"{change['text']}. Its files are now in {folder}" if folder else str(change["text"])


def latest_changes(connection: Connection, most: int, before: int | None = None) -> list[ChangeRow]:
    changes = schema.changes.c
    query = select(*changes[ChangeRow._fields]).where(changes.number < (before or 2**31 - 1))
    return [ChangeRow(*row) for row in connection.execute(query.order_by(changes.number.desc()).limit(most))]


def edits_of(connection: Connection, number: int, most: int) -> list[Edit]:
    """A change's first edits."""
    edits = schema.edits.c
    query = select(*edits["table_name", "key", "before", "after"]).where(edits.change == number)
    return [Edit.from_row(*row) for row in connection.execute(query.order_by(edits.turn).limit(most))]
