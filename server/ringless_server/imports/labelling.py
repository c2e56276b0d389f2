"""Giving imported pictures and calls their labels, without ever overwriting one by accident."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Column, Connection, select

from ringless_server.db.changed_days import touch_media
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import Listed


class Labelling:
    """For one import. `key` is the column of a table of labels that says what is labelled."""

    def __init__(self, key: Column[Any], relabel: bool) -> None:
        self._key, self._relabel = key, relabel
        # The first name that this import gave each thing, in a temporary file since there may be millions.
        self._named = sqlite3.connect("", check_same_thread=False)
        self._named.execute("CREATE TABLE named (thing TEXT PRIMARY KEY, name TEXT) WITHOUT ROWID")
        weakref.finalize(self, self._named.close)
        self._labels: dict[str, str] = {}
        self._changed: set[str] = set()

    @contextmanager
    def of(self, connection: Connection, things: list[str]) -> Iterator[None]:
        """These may be labelled in the block. What it decides is written at its end, even after an error."""
        labels, key = self._key.table, self._key
        self._labels = dict(connection.execute(select(key, labels.c.individual).where(key.in_(things))).all())
        self._changed = set()
        try:
            yield
        finally:
            if changed := sorted(self._changed):
                touch_media(connection, next(iter(key.foreign_keys)).column.table, changed)
                connection.execute(labels.delete().where(key.in_(changed)))
            if named := [one for one in changed if one in self._labels]:
                rows = [{key.name: one, "individual": self._labels[one], "source": "import"} for one in named]
                connection.execute(labels.insert(), rows)

    def label(self, thing: str, item: Listed) -> str | None:
        """The label that it has afterwards."""
        label = self._labels.get(thing)
        if item.individual is None:
            return label
        self._named.execute("INSERT OR IGNORE INTO named VALUES (?, ?)", (thing, item.individual))
        (first,) = self._named.execute("SELECT name FROM named WHERE thing = ?", [thing]).fetchone()
        if first != item.individual:
            self._labels.pop(thing, None)
            self._changed.add(thing)
            raise RinglessError(f"{item.path} is listed as both {first} and {item.individual}, so it has no label")
        if label not in (None, item.individual) and not self._relabel:
            raise RinglessError(f"{item.path} is already labelled {label}; --relabel makes it {item.individual}")
        if label != item.individual:
            self._labels[thing] = item.individual
            self._changed.add(thing)
        return item.individual
