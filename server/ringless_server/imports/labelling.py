"""Giving imported pictures and calls their labels, without ever overwriting one by accident."""

from collections import Counter
from dataclasses import replace
from typing import Any

from sqlalchemy import Column, Connection, select

from ringless_server.days.marks import touch_media
from ringless_server.store import put
from ringless_shared.errors import RinglessError
from ringless_shared.media_lists import Listed


def one_spelling(listed: list[Listed], known: list[str]) -> list[Listed]:
    """`Blue` and `blue` are one bird, under the study's spelling or else the commonest."""
    names = [name for name, _ in Counter(item.individual for item in listed if item.individual).most_common()]
    spelling = {name.casefold(): name for name in reversed(known + names)}
    padded = {name.lstrip("0"): name for name in known + names if name.isdigit() and len(name) in (10, 15)}
    for name in names:
        if name.isdigit() and padded.get(name, name) != name:
            raise RinglessError(
                f"{name} looks like tag {padded[name]} without its leading zeros. Save that column as text."
            )
    return [replace(item, individual=item.individual and spelling[item.individual.casefold()]) for item in listed]


class Labelling:
    """For one import. `key` is the column of a table of labels that says what is labelled."""

    def __init__(self, connection: Connection, key: Column[Any], relabel: bool) -> None:
        self._connection, self._key, self._relabel = connection, key, relabel
        self._named: dict[str, str] = {}

    def label(self, thing: str, item: Listed) -> str | None:
        """The label that it has afterwards."""
        labels, this = self._key.table, self._key == thing
        label = self._connection.scalar(select(labels.c.individual).where(this))
        if item.individual is None:
            return label
        touch_media(self._connection, next(iter(self._key.foreign_keys)).column.table, [thing])
        if self._named.setdefault(thing, item.individual) != item.individual:
            self._connection.execute(labels.delete().where(this))
            both = f"{self._named[thing]} and {item.individual}"
            raise RinglessError(f"{item.path} is listed as both {both}, so it has no label")
        if label not in (None, item.individual) and not self._relabel:
            raise RinglessError(f"{item.path} is already labelled {label}; --relabel makes it {item.individual}")
        if label != item.individual:
            put(self._connection, labels, {self._key.name: thing, "individual": item.individual, "source": "import"})
        return item.individual
