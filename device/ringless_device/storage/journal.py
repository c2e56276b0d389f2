"""The station's journal: every record is on disk here before anything else sees it."""

import hashlib
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ringless_device.storage.journal_file import JournalFile
from ringless_shared.io import durable
from ringless_shared.io.media_names import path_on_card
from ringless_shared.records import RECORD, Picture, Read, Record, Sound

NEW, TO_SCAN_AGAIN, SCANNED = range(3)

BY_VALUE = ("empty", "background", "event", "motion", "sensor", "recording", "timer", "tag", "call")
"""The sorts of file, the least valuable first."""

RECORD_BYTES = 500
"""About what a record takes in the journal."""

_NUMBER_OF = "(SELECT number FROM records WHERE id = ?)"
_LONGEST_SOUND = 600


class Found(NamedTuple):
    """A record from a damaged journal, and how far the recogniser had got with it."""

    record: Record
    unrecognised: bool
    scan: int


def _insert(db: sqlite3.Connection, record: Record, file: str | None, scan: int | None, unrecognised: bool) -> int:
    """A record whose id is already there is passed over, so that work can be redone after a crash."""
    sort: str | None = None if isinstance(record, Read) and not record.in_view else record.kind
    size = 0
    if isinstance(record, Picture | Sound):
        sort, size = record.trigger if isinstance(record, Picture) else record.purpose, record.size
    added = db.execute(
        "INSERT OR IGNORE INTO records (id, kind, body, sort, size, file, unrecognised) VALUES (?,?,?,?,?,?,?)",
        (record.id, record.kind, record.model_dump_json(), sort, size, file, unrecognised),
    )
    if added.rowcount and isinstance(record, Sound):
        first, last = (record.call.start, record.call.end) if record.call else (0, record.seconds)
        place = record.take, record.offset + first, record.offset + last
        db.execute("INSERT INTO sounds VALUES (?, ?, ?, ?, ?, ?)", (added.lastrowid, record.purpose, *place, scan))
        replaced = [(key,) for key in (record.call.replaces if record.call else ())]
        db.executemany(f"DELETE FROM sounds WHERE number = {_NUMBER_OF}", replaced)
    return added.rowcount


def _checked(key: str, body: str) -> Record:
    """SQLite has no checksums, and a spoilt record would never get its receipt."""
    record = RECORD.validate_json(body)
    if record.id != key:
        raise sqlite3.DatabaseError("Could not decode a record")
    return record


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, JournalFile(folder)

    @property
    def replaced(self) -> bool:
        """Whether it has been found damaged since it was opened here."""
        return self._file.replaced

    def path_of(self, record: Picture | Sound) -> Path:
        return self.folder / path_on_card(record)

    def add(self, *records: Record) -> None:
        def insert(db: sqlite3.Connection) -> None:
            for record in records:
                _insert(
                    db, record, "unsent" if isinstance(record, Picture) else None, None, isinstance(record, Picture)
                )

        self._file.run(insert)

    def add_picture(self, picture: Picture, jpeg: bytes) -> None:
        durable.write(self.path_of(picture), jpeg)
        self.add(picture)

    def add_sound(self, flac: bytes, send: bool, **facts: object) -> Sound:
        """The record goes to the server either way, and the file only with `send`."""
        sound = Sound(id=uuid.uuid4().hex, sha256=hashlib.sha256(flac).hexdigest(), size=len(flac), **facts)
        durable.write(self.path_of(sound), flac)
        scan = NEW if sound.purpose == "recording" else None
        self._file.run(lambda db: _insert(db, sound, "unsent" if send else None, scan, False))
        return sound

    def add_salvaged(self, batch: Iterable[Found]) -> int:
        """Returns how many were new."""

        def insert(db: sqlite3.Connection, found: Found) -> int:
            record = found.record
            if isinstance(record, Read):
                added = _insert(db, record, None, None, False)
                # It must not pass for the latest read.
                db.execute("UPDATE records SET sort = NULL WHERE id = ? AND ?", (record.id, added))
                return added
            if not isinstance(record, Picture | Sound):
                return _insert(db, record, None, None, False)
            if not self.path_of(record).exists():
                return _insert(db, record, "deleted", None, False)
            if isinstance(record, Sound) and record.purpose == "recording":
                return _insert(db, record, None, found.scan, False)
            return _insert(db, record, "unsent", None, found.unrecognised)

        return self._file.run(lambda db: sum(insert(db, found) for found in batch))

    def send_all_again(self, serial: int) -> None:
        if serial > int(self.note("resent") or 0):
            # In slices, so that the other daemons get their turn to write.
            statement = "UPDATE records SET received = 0, file = replace(file, 'delivered', 'unsent')"
            after, last = 0, self.last_number()
            while after < last:
                upto = self._read(
                    "SELECT number FROM records WHERE number > ? ORDER BY number LIMIT 1 OFFSET 5000", after
                )
                span = after, upto[0][0] if upto else last
                self._write(f"{statement} WHERE number > ? AND number <= ?", [span])
                after = span[1]
            self.set_notes(resent=str(serial))

    def send_kept_recordings(self) -> None:
        kept = "SELECT number FROM sounds WHERE scan IS NOT NULL"
        self._write(f"UPDATE records SET file = 'unsent' WHERE number IN ({kept}) AND file IS NULL", [()])

    def latest_pictures(self, most: int) -> list[Picture]:
        query = "SELECT id, body FROM records WHERE number > ? AND kind = 'picture' ORDER BY number DESC LIMIT ?"
        return self._records(query, self.last_number() - 10_000, most)

    def sounds_between(self, purpose: str, take: str, first: float, last: float) -> list[Sound]:
        """Those that reach into this stretch of a take."""
        condition = "take = ? AND purpose = ? AND first BETWEEN ? AND ? AND last >= ?"
        return self._sounds(condition, 1000, take, purpose, first - _LONGEST_SOUND, last, first)

    def recordings(self, scan: int, most: int) -> list[Sound]:
        """On the card, oldest first."""
        return self._sounds("scan = ?", most, scan)

    def kept_recordings(self, scan: int, most: int) -> list[Sound]:
        """Those that nobody has asked for."""
        return self._sounds("scan = ? AND file IS NULL", most, scan)

    def set_scan(self, ids: Iterable[str], scan: int) -> None:
        statement = f"UPDATE sounds SET scan = ? WHERE scan IS NOT NULL AND number = {_NUMBER_OF}"
        self._write(statement, ((scan, key) for key in ids))

    def set_detector(self, sha256: str) -> None:
        """What another detector has scanned is due again."""
        if sha256 != self.note("detector"):
            self._write("UPDATE sounds SET scan = ? WHERE scan = ?", [(TO_SCAN_AGAIN, SCANNED)])
            self.set_notes(detector=sha256)

    def unscanned(self) -> int:
        """Recordings that have yet to be gone through."""
        due = TO_SCAN_AGAIN if self.note("detector") else NEW
        return self._read("SELECT count(*) FROM sounds WHERE scan <= ?", due)[0][0]

    def send_recordings(self, ids: list[str]) -> list[str]:
        """Returns those that cannot be sent."""
        statement = "UPDATE records SET file = 'unsent' WHERE id = ? AND kind = 'sound' AND file IS NULL"
        self._write(statement, ((key,) for key in ids))
        here = "SELECT 1 FROM records WHERE id = ? AND file IN ('unsent', 'delivered')"
        return [key for key in ids if not self._read(here, key)]

    def last_read(self) -> Read | None:
        """Of those that the camera can see."""
        reads = self._records("SELECT id, body FROM records WHERE sort = 'read' ORDER BY number DESC LIMIT 1")
        return reads[0] if reads else None

    def recent_tags(self) -> set[str]:
        """Those of about the last week at a busy feeder."""
        query = """SELECT DISTINCT json_extract(body, '$.tag') FROM records
                   WHERE number > ? AND kind = 'read' AND json_valid(body)"""
        return {tag for (tag,) in self._read(query, self.last_number() - 50_000)}

    def unsent_records(self, most: int) -> list[Record]:
        """Clock fixes go first, so that the server files what follows under its true time."""
        query = "SELECT id, body FROM records WHERE {} received = 0 ORDER BY number LIMIT ?"
        return self._records(query.format("kind = 'clock' AND"), most) or self._records(query.format(""), most)

    def undelivered(self) -> Iterator[tuple[Record, bool]]:
        """Each record that awaits a receipt, and whether its file does."""
        query = """SELECT id, body, number, file IS 'unsent' FROM records
                   WHERE number > ? AND number <= ? AND (received = 0 OR file = 'unsent') ORDER BY number LIMIT 1000"""
        after, last = 0, self.last_number()
        while rows := self._rows(query, after, last):
            after = rows[-1][1]
            yield from ((record, bool(unsent)) for record, _, unsent in rows)

    def set_received(self, ids: Iterable[str], received: bool = True) -> None:
        self._write("UPDATE records SET received = ? WHERE id = ?", ((received, key) for key in ids))

    def unsent_files(self, most: int) -> list[Picture | Sound]:
        """Those whose record the server has, and whose file it has not. The most valuable come first."""
        files: list[Picture | Sound] = []
        for sort in reversed(BY_VALUE):
            files += self._files("file = 'unsent' AND received = 1 AND sort = ?", most - len(files), sort)
        return files

    def unconfirmed_files(self, sort: str, most: int) -> list[Picture | Sound]:
        """Ids are random, so dropping in their order thins a season evenly. Recordings are of use only in runs."""
        order = "number" if sort == "recording" else "id"
        return self._files("file IN ('unsent', 'refused') AND sort = ?", most, sort, order=order)

    def set_delivered(self, ids: Iterable[str]) -> None:
        statement = "UPDATE records SET file = 'delivered' WHERE id = ? AND file = 'unsent'"
        self._write(statement, ((key,) for key in ids))

    def forget_received(self, most: int) -> int:
        """Records of which nothing more is needed here."""
        done = "received = 1 AND kind != 'sound' AND coalesce(file, 'deleted') = 'deleted' AND unrecognised = 0"
        return self._forget(done, most)

    def forget_unsent(self, kind: str, most: int) -> int:
        return self._forget("received = 0 AND kind = ?", most, kind)

    def spare_bytes(self) -> int:
        """The file never shrinks, and fills what was forgotten before it grows again."""
        return self._read("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")[0][0]

    def expendable_bytes(self) -> int:
        return self._read(
            """SELECT (SELECT total(size) FROM records WHERE file = 'delivered')
                    + (SELECT total(size) FROM sounds JOIN records USING (number) WHERE scan = ? AND file IS NULL)""",
            SCANNED,
        )[0][0]

    def last_number(self) -> int:
        return self._read("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0]

    def bytes_between(self, after: int, last: int) -> int:
        """Of records and files. A recording that stays on the card counts only while no detector will scan it."""
        query = "SELECT total(? + size * (file IS NOT NULL OR ?)) FROM records WHERE number > ? AND number <= ?"
        return self._read(query, RECORD_BYTES, self.note("detector") is None, after, last)[0][0]

    def delivered_files(self, most: int) -> list[Picture | Sound]:
        return self._files("file = 'delivered'", most)

    def set_file(self, ids: Iterable[str], state: str) -> None:
        keys = [(key,) for key in ids]
        if state in ("deleted", "lost"):
            self._write(f"UPDATE sounds SET scan = NULL WHERE number = {_NUMBER_OF}", keys)
        statement = "UPDATE records SET file = ? WHERE id = ? AND kind IN ('picture', 'sound')"
        self._write(statement, ((state, *key) for key in keys))

    def next_unrecognised(self, after: int) -> tuple[int, Picture] | None:
        query = "SELECT id, body, number FROM records WHERE unrecognised = 1 AND number > ? ORDER BY number LIMIT 1"
        return next(((number, picture) for picture, number in self._rows(query, after)), None)

    def set_recognised(self, up_to: int) -> None:
        self._write("UPDATE records SET unrecognised = 0 WHERE unrecognised = 1 AND number <= ?", [(up_to,)])

    def skip_unrecognised(self, after: int, keep: int) -> int:
        """Give up all but the newest, and say how many that was."""
        waiting = "SELECT number FROM records WHERE unrecognised = 1 AND number > ? ORDER BY number DESC"
        statement = f"UPDATE records SET unrecognised = 0 WHERE number IN ({waiting} LIMIT -1 OFFSET ?)"
        return self._write(statement, [(after, keep)])

    def backlog(self) -> tuple[int, int]:
        """How many records and files await a receipt, and how many pictures await recognition."""
        return self._read(
            """SELECT (SELECT count(*) FROM records WHERE received = 0)
                    + (SELECT count(*) FROM records WHERE file = 'unsent'),
                      (SELECT count(*) FROM records WHERE unrecognised = 1)"""
        )[0]

    def counts(self) -> dict[str, int]:
        """Records by kind, sounds by purpose, and files by state."""
        return dict(
            self._read("SELECT kind, count(*) FROM records GROUP BY kind")
            + self._read("SELECT purpose, count(*) FROM sounds GROUP BY purpose")
            + self._read("SELECT file, count(*) FROM records WHERE file IS NOT NULL GROUP BY file")
        )

    def note(self, name: str) -> str | None:
        rows = self._read("SELECT value FROM notes WHERE name = ?", name)
        return rows[0][0] if rows else None

    def notes_under(self, prefix: str) -> dict[str, str]:
        rows = self._read("SELECT name, value FROM notes WHERE name GLOB ? AND value IS NOT NULL", f"{prefix}:*")
        return {name.partition(":")[2]: value for name, value in rows}

    def set_fault(self, part: str, fault: str | None) -> None:
        if self.note(f"fault:{part}") != (fault := fault and fault[:1000]):
            self.set_notes(**{f"fault:{part}": fault})

    def count_dropped(self, what: str, count: int) -> None:
        if count:
            self.add_to_note(f"dropped:{what}", count)

    def set_notes(self, **notes: str | None) -> None:
        self._write("INSERT OR REPLACE INTO notes VALUES (?, ?)", notes.items())

    def add_to_note(self, name: str, count: int) -> None:
        self.set_notes(**{name: str(int(self.note(name) or 0) + count)})

    def _sounds(self, condition: str, most: int, *values: object) -> list[Sound]:
        tables = "sounds JOIN records USING (number)"
        return self._records(
            f"SELECT id, body FROM {tables} WHERE {condition} ORDER BY sounds.number LIMIT ?", *values, most
        )

    def _files(self, condition: str, most: int, *values: object, order: str = "number") -> list[Any]:
        return self._records(f"SELECT id, body FROM records WHERE {condition} ORDER BY {order} LIMIT ?", *values, most)

    def _forget(self, condition: str, most: int, *values: object) -> int:
        oldest = f"SELECT number FROM records WHERE {condition} ORDER BY number LIMIT ?"
        return self._write(f"DELETE FROM records WHERE number IN ({oldest})", [(*values, most)])

    def _records(self, query: str, *values: object) -> list[Any]:
        return [record for (record,) in self._rows(query, *values)]

    def _rows(self, query: str, *values: object) -> list[Any]:
        """The first two columns, id and body, become a record."""
        return self._file.run(
            lambda db: [(_checked(key, body), *more) for key, body, *more in db.execute(query, values).fetchall()]
        )

    def _read(self, query: str, *values: object) -> list[Any]:
        return self._file.run(lambda db: db.execute(query, values).fetchall())

    def _write(self, statement: str, rows: Iterable[tuple[object, ...]]) -> int:
        listed = list(rows)
        return self._file.run(lambda db: db.executemany(statement, listed).rowcount) if listed else 0
