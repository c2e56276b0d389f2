"""`ringless backup`: a folder that holds the study as it was at one moment. A repeat copies only what is new."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, Table, func, select
from sqlalchemy.exc import DatabaseError

from ringless_server.db import schema
from ringless_server.db.store import DATABASE, add_new, engine_for, open_store
from ringless_server.progress import progress
from ringless_server.registry.bundles import bundles_in
from ringless_server.study.folder import SETTINGS_FILE, Study
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.protocol import bundle

ABOUT = "backup.json"
SAVED_SETTINGS = "settings.toml"
"""Under its own name, the backup could be taken for the study and served."""


class About(Frozen):
    """`utc` is None until the first backup is whole."""

    format: Literal[1] = 1
    public_key: str
    utc: float | None


def read_about(folder: Path) -> About:
    try:
        return About.model_validate_json((folder / ABOUT).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise RinglessError(f"{folder} is not a backup") from None
    except ValueError:
        raise RinglessError(f"{folder / ABOUT} is damaged, or from a later release of Ringless") from None


@dataclass
class Copied:
    new: int = 0
    lacking: list[str] = field(default_factory=list)


def copy_rows(source: Connection, target: Connection, table: Table, *conditions: Any) -> None:
    for rows in source.execute(select(table).where(*conditions).execution_options(yield_per=5000)).partitions():
        add_new(target, table, [row._asdict() for row in rows])


def snapshot(store: Engine, file: Path) -> None:
    """As SQLite, whatever the store is. `file` is replaced only by a sound one."""
    draft = file.with_name(f".{file.name}.part")
    for old in draft.parent.glob(f"{draft.name}*"):
        old.unlink()
    try:
        if store.dialect.name == "sqlite":
            with store.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        else:
            copy = open_store(draft, draft.parent, new=True)
            with store.connect().execution_options(isolation_level="REPEATABLE READ") as source, copy.begin() as target:
                for table in schema.metadata.sorted_tables:
                    copy_rows(source, target, table)
            copy.dispose()
        with closing(sqlite3.connect(draft)) as made:
            made.execute("PRAGMA journal_mode = DELETE")
            if (found := made.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(found)
    except (DatabaseError, sqlite3.DatabaseError) as error:
        draft.unlink(missing_ok=True)
        raise RinglessError(f"the database could not be copied: {getattr(error, 'orig', error)}") from None
    with draft.open("rb+") as written:
        durable.flush(written)
    durable.move(draft, file)


def stored_files(connection: Connection, what: str) -> Iterator[tuple[Table, Any]]:
    """Each picture and sound whose file has arrived."""
    for table in (schema.pictures, schema.sounds):
        arrived = table.c.arrived.is_not(None)
        if total := connection.scalar(select(func.count()).where(arrived)):
            query = select(*table.c["id", "station", "path", "size", "sha256"]).where(arrived)
            rows = connection.execute(query.execution_options(yield_per=1000))
            yield from ((table, row) for row in progress(rows, f"{what} {table.name}", total))


def is_whole(path: Path, row: Any) -> bool:
    return path.is_file() and path.stat().st_size == row.size and durable.sha256(path) == row.sha256


def copy_file(source: Path, target: Path, mode: int = 0o644) -> None:
    with source.open("rb") as original, durable.drafting(target, mode) as copy:
        shutil.copyfileobj(original, copy)


def copy_others(source: Path, target: Path, bundles: list[Path], public_key: str, copied: Copied) -> None:
    """Keys, stations' files and bundles. A damaged file never replaces a good one."""
    (target / "keys").mkdir(mode=0o700, exist_ok=True)
    for file in (*source.glob("keys/[!.]*"), *source.glob("stations/*.toml")):
        name = file.relative_to(source)
        if name.parts[0] == "stations" or not (target / name).exists():
            copy_file(inside(source, name), target / name, 0o600)
    for folder in bundles:
        try:
            bundle.verify(folder, public_key)
        except RinglessError as error:
            copied.lacking.append(str(error))
            continue
        # The manifest goes last, so that half a bundle is never taken for one.
        for file in sorted(folder.iterdir(), key=lambda file: file.name == bundle.MANIFEST):
            name = file.relative_to(source)
            if not (target / name).exists() or durable.sha256(target / name) != durable.sha256(file):
                copy_file(inside(source, name), target / name)


def back_up(study: Study, folder: Path) -> Copied:
    if folder.resolve().is_relative_to(study.folder.resolve()):
        raise RinglessError("a backup inside the study would be lost with it. Choose another disk.")
    if folder.exists() and any(folder.iterdir()):
        if read_about(folder).public_key != study.keys.public:
            raise RinglessError(f"{folder} is a backup of another study")
    else:
        durable.write(folder / ABOUT, About(public_key=study.keys.public, utc=None).model_dump_json().encode())
    try:
        lock = FileLock(folder / "backup.lock").acquire(timeout=0)
    except Timeout:
        raise RinglessError(f"another backup is being written to {folder}") from None
    with lock:
        copied, began, draft = Copied(), time.time(), folder / "next.sqlite"
        snapshot(study.store, draft)
        moment = engine_for(draft)
        with moment.connect() as connection:
            for _, row in stored_files(connection, "Backing up"):
                source, target = study.media / row.path, folder / "media" / row.path
                if target.exists() and target.stat().st_size == row.size:
                    continue
                if is_whole(source, row):
                    copy_file(source, target)
                    copied.new += 1
                else:
                    copied.lacking.append(f"media/{row.path} is missing or damaged")
        moment.dispose()
        copy_others(study.folder, folder, bundles_in(study.bundles), study.keys.public, copied)
        copy_file(study.folder / SETTINGS_FILE, folder / SAVED_SETTINGS, 0o600)
        durable.move(draft, folder / DATABASE)
        durable.write(folder / ABOUT, About(public_key=study.keys.public, utc=began).model_dump_json().encode())
    return copied
