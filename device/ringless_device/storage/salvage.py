"""Bringing a damaged journal's records into the new one, a little at a time. All of them are then sent again."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched, chain
from pathlib import Path

from ringless_device.storage.journal import NEW, Found, Journal
from ringless_device.storage.journal_file import damaged_journals, read_only
from ringless_shared.io import durable
from ringless_shared.protocol.record_recovery import JOURNAL, SALVAGED, recover_records
from ringless_shared.records import RECORD

log = logging.getLogger(__name__)

_ROWS = "SELECT CAST(body AS BLOB), unrecognised, scan FROM records LEFT JOIN sounds USING (number) ORDER BY number"


def unsalvaged(data: Path) -> list[Path]:
    return [folder for folder in damaged_journals(data) if not (folder / SALVAGED).exists()]


def _readable(folder: Path) -> Iterator[Found]:
    """As far as SQLite gets. These come in order, and say how far the recogniser had got."""
    with suppress(sqlite3.DatabaseError, UnicodeError), read_only(folder) as old:
        for body, unrecognised, scan in old.execute(_ROWS):
            with suppress(ValueError):
                yield Found(RECORD.validate_json(body or b""), unrecognised == 1, scan if scan in range(3) else NEW)


def salvage(journal: Journal) -> Iterator[None]:
    """It may be stopped between any two steps, and begun again."""
    for folder in unsalvaged(journal.folder):
        found, count = chain(_readable(folder), (Found(record, False, NEW) for record in recover_records(folder))), 0
        for batch in batched(found, 500, strict=False):
            count += journal.add_salvaged(batch)
            yield
        journal.count_dropped("times that the journal was damaged and salvaged", 1)
        durable.write(folder / SALVAGED, b"")
        log.warning("Salvaged %d records from %s", count, folder)
        # The newest is kept for a person to look into.
        for older in damaged_journals(journal.folder)[:-1]:
            for file in older.glob(f"{JOURNAL}*") if (older / SALVAGED).exists() else []:
                file.unlink()
