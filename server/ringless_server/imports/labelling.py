"""Giving imported pictures and calls their labels, without ever overwriting one by accident."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Column, Connection, select

from ringless_server.days.marks import touch_media
from ringless_shared.errors import RinglessError
from ringless_shared.media_lists import Listed


class Labelling:
    """For one import. `key` is the column of a table of labels that says what is labelled."""

    def __init__(self, key: Column[Any], relabel: bool) -> None:
        self._key, self._relabel = key, relabel
        self._named: dict[str, str] = {}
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
        if self._named.setdefault(thing, item.individual) != item.individual:
            self._labels.pop(thing, None)
            self._changed.add(thing)
            both = f"{self._named[thing]} and {item.individual}"
            raise RinglessError(f"{item.path} is listed as both {both}, so it has no label")
        if label not in (None, item.individual) and not self._relabel:
            raise RinglessError(f"{item.path} is already labelled {label}; --relabel makes it {item.individual}")
        if label != item.individual:
            self._labels[thing] = item.individual
            self._changed.add(thing)
        return item.individual
