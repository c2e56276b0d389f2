"""The journal's database, which several daemons share, and which a failing card may damage or fill at any time.

A damaged one is moved to `damaged/` and an empty one takes its place at once, so that collecting goes on.
The sync daemon then salvages it.
"""

import logging
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pydantic import ValidationError

from ringless_device.storage.journal_schema import FORMAT, MIGRATIONS
from ringless_device.storage.locks import FolderLock
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol.record_recovery import JOURNAL

log = logging.getLogger(__name__)

_BALLAST_BYTES = 4_000_000
_NUMBERS_PER_FILE = 10**12
"""Numbers go on rising from one file to the next."""

_SIGNS = ("no such table", "no such column", "Could not decode", "unsupported file format", "already exists")


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    unreadable = isinstance(error, ValidationError | UnicodeError) or any(sign in str(error) for sign in _SIGNS)
    return unreadable or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damaged_journals(folder: Path) -> list[Path]:
    return sorted(folder.glob("damaged/[0-9]*"))


def lay_ballast(folder: Path) -> None:
    """Freeing space means writing to the journal, so a little is held back for a card that is utterly full."""
    if not (folder / "ballast").exists() and shutil.disk_usage(folder).free > 3 * _BALLAST_BYTES:
        durable.write(folder / "ballast", bytes(_BALLAST_BYTES))


class JournalFile:
    def __init__(self, folder: Path) -> None:
        durable.make_folder(folder)
        self._folder, self._path = folder, folder / JOURNAL
        self._lock = FolderLock(folder)
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None
        self.replaced = False
        self.run(lambda _: None)

    def run[Result](self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """In one transaction, which is on the disk when this returns."""
        try:
            return self._attempt(work)
        except (sqlite3.DatabaseError, ValidationError, UnicodeError) as error:
            if is_damage(error):
                self._set_aside(error)
            elif shutil.disk_usage(self._folder).free < 100_000 and (self._folder / "ballast").exists():
                (self._folder / "ballast").unlink(missing_ok=True)
            else:
                raise
        return self._attempt(work)

    def _in_place(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return None

    def _attempt[Result](self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        while True:
            with self._lock.held(shared=True):
                if self._db and self._in_place() == self._inode:
                    with self._db:
                        return work(self._db)
            with self._lock.held(shared=False):
                self._open()

    def _open(self) -> None:
        if self._db:
            self._db.close()
            self._db, self.replaced = None, True
        damaged = damaged_journals(self._folder)
        if damaged and not self._path.exists():
            for end in ("-wal", "-shm"):
                with suppress(FileNotFoundError):
                    durable.move(self._folder / f"{JOURNAL}{end}", damaged[-1] / f"{JOURNAL}{end}")
        db = sqlite3.connect(self._path, timeout=60)
        self._inode = self._in_place()
        # Kept from the start: closing a damaged file where it lies would throw its log away.
        self._failed = db
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "journal_size_limit = 8000000"):
            db.execute(f"PRAGMA {pragma}")
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if not 0 <= found < 1000:
            raise sqlite3.DatabaseError("unsupported file format")
        if found > FORMAT:
            raise RinglessError(f"the journal in {self._folder} has format {found}, not {FORMAT}. Upgrade Ringless.")
        if found < FORMAT:
            db.executescript(f"BEGIN; {''.join(MIGRATIONS[found:])} PRAGMA user_version = {FORMAT};")
            if damaged and not found:
                db.execute("INSERT INTO sqlite_sequence VALUES ('records', ?)", [len(damaged) * _NUMBERS_PER_FILE])
                db.executemany("INSERT OR IGNORE INTO notes VALUES (?, ?)", _notes_in(damaged[-1]))
            db.commit()
        self._db = db

    def _set_aside(self, error: Exception) -> None:
        with self._lock.held(shared=False):
            if self._in_place() == self._inode:  # Else another daemon has done it.
                place = self._folder / "damaged" / f"{len(damaged_journals(self._folder)) + 1:04d}"
                log.error("The journal is damaged (%s). It goes to %s to be salvaged.", error, place)
                durable.move(self._path, place / JOURNAL)
            self._open()


def read_only(folder: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{(folder / JOURNAL).resolve().as_uri()}?mode=ro", uri=True))


def _notes_in(folder: Path) -> list[tuple[str, str]]:
    with suppress(sqlite3.DatabaseError, UnicodeError), read_only(folder) as old:
        return old.execute("SELECT name, value FROM notes WHERE name != 'growth'").fetchall()
    return []
