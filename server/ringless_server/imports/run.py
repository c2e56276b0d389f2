"""One import from start to end: its options, its account, and the one change that `undo` takes back."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from ringless_server.curation.changes import Change, add_change, recording
from ringless_server.curation.imported import forget_empty_stations, share_reads
from ringless_server.db.store import begin_at_once, engine_for
from ringless_server.evidence.names import Names
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.known_names import bird_names, station_spellings
from ringless_server.progress import say
from ringless_server.study.folder import Study
from ringless_shared.io.dates import Order
from ringless_shared.io.tables import TableOptions


@dataclass(frozen=True)
class ImportOptions(TableOptions):
    """`order` is that of ambiguous dates. `author` goes into the list of changes, and is by default the login name."""

    order: Order | None = None
    dry_run: bool = False
    author: str | None = None


DEFAULTS = ImportOptions()


class ImportRun:
    """Read through `connection`, from the main thread. Write only inside `step`."""

    def __init__(self, study: Study, connection: Connection, options: ImportOptions, things: str, text: str) -> None:
        self.study, self.connection, self.options = study, connection, options
        self.account = Account(things, options.dry_run)
        self.text = text
        """For the list of changes."""

        self.shared_reads: list[tuple[str, float, float]] = []
        """The stations and times at which it found its reads there already."""

    @contextmanager
    def step(self, bulk: bool = False) -> Iterator[Change]:
        """One transaction, which adds to the import's change. Keep it short, since stations wait to write meanwhile.

        `bulk` is for rows that carry the change's number in place of edits.
        """
        number, author = self.account.change, self.options.author
        with self._transaction():
            if bulk and number is None:
                number = add_change(self.connection, author, self.text)
            with recording(self.connection, self.text, author, number) as change:
                yield change
        self.account.change = change.number

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self.options.dry_run:
            with self.connection.begin_nested():
                yield
            return
        self.connection.rollback()
        with self.connection.begin():
            begin_at_once(self.connection)
            yield


@contextmanager
def _one_at_a_time(study: Study) -> Iterator[None]:
    lock = FileLock(study.folder / "import.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Waiting for another import to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _never_committed(study: Study) -> Iterator[Connection]:
    """SQLite has one writer at a time, so there a dry run works on a copy and keeps nobody waiting."""
    with ExitStack() as stack:
        connection = stack.enter_context(study.store.connect())
        if connection.dialect.name == "sqlite":
            study.work.mkdir(exist_ok=True)
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=study.work)), "dry-run.sqlite")
            connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
            engine = engine_for(copy)
            stack.callback(engine.dispose)
            connection = stack.enter_context(engine.connect())
        begin_at_once(connection)
        yield connection


@contextmanager
def importing(study: Study, things: str, paths: Sequence[Path], options: ImportOptions) -> Iterator[ImportRun]:
    """At its end the account has the birds and stations that are new, and a failure if no file could be used."""
    with _one_at_a_time(study), _never_committed(study) if options.dry_run else study.store.connect() as connection:
        source = some_of({path.resolve().name for path in paths})
        run = ImportRun(study, connection, options, things, text := f"Imported {things} from {source}")
        birds, stations, account = bird_names(connection), station_spellings(connection), run.account
        yield run
        if account.change is not None:
            if account.added and run.text == text:
                run.text = f"Imported {account.added} {things} from {source}"
            with run.step() as change:
                share_reads(connection, change.number, run.shared_reads)
                forget_empty_stations(connection)
        names = Names(connection)
        account.new_birds = sorted(name for name in bird_names(connection) - birds if names(name) == name)
        account.new_stations = sorted(
            name for key, name in station_spellings(connection).items() if key not in stations
        )
        if account.skipped and not account.files_used:
            only = len(account.skipped) == 1
            account.failure = (
                account.skipped.pop() if only else f"none of the {len(account.skipped)} files could be used"
            )
