"""Giving imported pictures and calls their labels, without ever overwriting one by accident."""

import sqlite3
import weakref

from sqlalchemy import Connection, Table

from ringless_server.curation.changes import Change
from ringless_server.evidence.names import Names
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import Listed

BY_A_PERSON = "person"


class Labelling:
    """For one import into one table of labels. With `relabel` it replaces any label but a person's."""

    def __init__(self, connection: Connection, labels: Table, relabel: bool) -> None:
        self._labels, self._relabel, self._names = labels, relabel, Names(connection)
        (self._key,) = labels.primary_key.columns.keys()
        # The first name that this import gave each file, and the label before it. There may be millions, so on disk.
        self._named = sqlite3.connect("", check_same_thread=False)
        self._named.execute("CREATE TABLE named (media TEXT PRIMARY KEY, name, individual, source) WITHOUT ROWID")
        weakref.finalize(self, self._named.close)

    def label(self, change: Change, media: str, item: Listed) -> str | None:
        """The label that the picture or call with this id has afterwards."""
        key = {self._key: media}
        held = change.get(self._labels, **key)
        label, source = (str(held["individual"]), str(held["source"])) if held else (None, None)
        if item.individual is None:
            return label
        self._named.execute("INSERT OR IGNORE INTO named VALUES (?, ?, ?, ?)", (media, item.individual, label, source))
        _, first, *earlier = self._named.execute("SELECT * FROM named WHERE media = ?", [media]).fetchone()
        if self._names(first) != self._names(item.individual):
            if source != BY_A_PERSON:
                change.set(self._labels, key, {"individual": earlier[0], "source": earlier[1]} if earlier[0] else None)
            raise RinglessError(f"{item.path} is listed as both {first} and {item.individual}, so it gets neither name")
        if label and self._names(label) == self._names(item.individual):
            return label
        if source == BY_A_PERSON:
            raise RinglessError(f"{item.path} stays {label}, as a person labelled it. Only a person can change that.")
        if label and not self._relabel:
            raise RinglessError(f"{item.path} is already labelled {label}; --relabel makes it {item.individual}")
        change.set(self._labels, key, {"individual": item.individual, "source": "import"})
        return item.individual
