"""`ringless restore`. Into a study that still opens, it undoes what people did and keeps what stations sent."""

import hashlib
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, Table, func, select, text

from ringless_server.backup.about import SAVED_SETTINGS, read_about, write_about
from ringless_server.backup.back_up import CENSUS_FILES, STATION_FILES
from ringless_server.backup.copying import (
    Copied,
    StoredFile,
    copy_bundles,
    copy_file,
    copy_keys,
    copy_matching,
    copy_media,
    regain_awaited,
    set_aside,
    stored_files,
)
from ringless_server.backup.snapshots import copy_rows, is_damaged, snapshot
from ringless_server.db import schema
from ringless_server.db.changed_days import touch_all
from ringless_server.db.store import DATABASE, begin_at_once, engine_for, open_store
from ringless_server.fleet import mosquitto
from ringless_server.fleet.orders import ask_to_resend
from ringless_server.monitoring.status import is_served
from ringless_server.study.folder import SETTINGS_FILE, Study
from ringless_server.study.keys import Keys
from ringless_server.study.settings import StudySettings
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.settings import files as settings


def _peoples_work() -> dict[Table, list[ColumnElement[bool]]]:
    """What goes back to the backup's state, in the order of deleting. A revoked station stays revoked."""
    whole: tuple[Table, ...] = (
        schema.call_labels,
        schema.outlines,
        schema.nests,
        schema.aliases,
        schema.birds,
        schema.places,
    )
    whole += (schema.sound_kinds, schema.changes, schema.edits, schema.reviewed, schema.doubts)
    whole += (schema.tags, schema.test_tags, schema.moves, schema.replaced_reads, schema.shared_reads, schema.basis)
    return {table: [] for table in whole} | {
        schema.labels: [
            (schema.labels.c.source != "enclosure")
            | schema.labels.c.picture.in_(select(schema.pictures.c.id).where(schema.pictures.c.trigger == "import"))
        ],
        schema.effort: [schema.effort.c.source == "person"],
        schema.pictures: [schema.pictures.c.trigger == "import"],
        schema.reads: [schema.reads.c.boot == schema.FROM_A_LOG],
        schema.sounds: [schema.sounds.c.imported],
    }


def _load(saved: Connection, store: Engine, lost: list[StoredFile]) -> None:
    with store.begin() as connection:
        begin_at_once(connection)
        lived_in = connection.scalar(select(func.count()).select_from(schema.stations))
        for table, conditions in _peoples_work().items():
            connection.execute(table.delete().where(*conditions))
        # A person's label overrules an enclosure's, which would otherwise stand in its way.
        for (picture,) in saved.execute(select(schema.labels.c.picture).where(schema.labels.c.source != "enclosure")):
            connection.execute(schema.labels.delete().where(schema.labels.c.picture == picture))
        for table in schema.metadata.sorted_tables:
            if not (table is schema.users and lived_in):
                copy_rows(saved, connection, table)
            if connection.dialect.name == "postgresql" and "number" in table.c:
                sequence = f"pg_get_serial_sequence('{table.name}', 'number')"
                connection.execute(text(f"SELECT setval({sequence}, max(number)) FROM {table.name}"))
        for file in lost:
            connection.execute(file.table.update().where(file.table.c.id == file.id).values(arrived=None))
        touch_all(connection)
        ask_to_resend(connection)


class Restored(NamedTuple):
    """`utc` is when the backup was made. `before` is a backup of the study as it was, if it still opened."""

    study: Study
    utc: float
    copied: Copied
    before: Path | None


def _check_saved(saved: Connection, backup: Path, folder: Path) -> None:
    if (found := saved.exec_driver_sql("PRAGMA quick_check").scalar()) != "ok":
        raise RinglessError(f"the backup's database is damaged: {found}")
    for table in (schema.pictures, schema.sounds):
        for path in saved.scalars(select(table.c.path)):
            inside(folder / "media", path)
            inside(backup / "media", path)
    for name in saved.scalars(select(schema.stations.c.name).union(select(schema.deployments.c.bundle))):
        if Path(name).name != name or name.startswith("."):
            raise RinglessError(f"the backup names a station or bundle {name!r}, which leads out of its folder")


def _new_folder_to_keep(study: Study) -> Path:
    now = time.strftime("%Y-%m-%d_%H-%M-%S")
    number = len(list(study.folder.glob(f"before-restore/{now}*")))
    durable.make_folder(kept := study.folder / "before-restore" / (f"{now}_{number}" if number else now))
    return kept


def _keep_as_backup(study: Study) -> Path:
    """It needs no media, keys or bundles of its own, since a restore deletes none."""
    kept = _new_folder_to_keep(study)
    try:
        snapshot(study.store, kept / DATABASE)
    except RinglessError as error:
        advice = " Restore into a new folder, with --database for an empty one." if study.settings.database else ""
        raise RinglessError(f"{error}. Nothing was restored.{advice}") from None
    copy_file(study.folder / SETTINGS_FILE, kept / SAVED_SETTINGS, 0o600)
    write_about(kept, study.keys.public, time.time())
    return kept


def _has_study(url: str) -> bool:
    with (engine := engine_for(url)).connect() as connection:
        found = connection.dialect.has_table(connection, "alembic_version")
    engine.dispose()
    return found


def restore(backup: Path, folder: Path, database: str | None = None) -> Restored:
    """If it is interrupted, the study's database is as it was or wholly restored, and it can be run again."""
    about, copied, before = read_about(backup), Copied(), None
    if about.utc is None:
        raise RinglessError(f"{backup} was never finished")
    # The backup's own database may be the live one, which a second study must not share.
    saved_settings = settings.load(StudySettings, backup / SAVED_SETTINGS).model_dump()
    choices = settings.checked(StudySettings, saved_settings | {"database": database}, "--database")
    present, scratch = Study(folder) if (folder / SETTINGS_FILE).exists() else None, folder / ".restoring"
    key = folder / "keys/signing.key"
    if present and database:
        raise RinglessError("--database is for restoring into a new folder")
    if key.exists() and key.stat().st_size == 32 and Keys(key.parent).public != about.public_key:
        raise RinglessError(f"{backup} is a backup of another study")
    if not present and not (backup / "keys").exists():
        raise RinglessError(f"{backup} has no keys or media of its own. Restore it into the study that it lies in.")
    if not present and (folder / DATABASE).exists() and not scratch.exists():
        raise RinglessError(f"{folder} has a database and no {SETTINGS_FILE}. Restore into a new folder.")
    ruined = bool(present and not present.settings.database and is_damaged(folder / DATABASE))
    if present and ruined and is_served(present):
        raise RinglessError("the study's database is damaged. Stop `ringless serve`, and restore again.")

    begun, saved_file, new_file = scratch / "database-begun", scratch / "saved.sqlite", scratch / "new.sqlite"
    for old in scratch.glob("*.sqlite*"):
        old.unlink()
    copy_file(backup / DATABASE, saved_file)  # An older release's backup is migrated as a copy.
    source = open_store(saved_file, scratch)
    with source.connect() as saved:
        _check_saved(saved, backup, folder)
        copy_keys(backup, folder, about.public_key, copied, keep_sound=True)
        if present and not ruined:
            before, store = _keep_as_backup(present), present.store
        elif database:
            # Only a database that an interrupted restore began may hold a study already.
            resumed = begun.exists() and begun.read_bytes() == hashlib.sha256(database.encode()).digest()
            store = open_store(database, scratch, new=not (resumed and _has_study(database)))
            durable.write(begun, hashlib.sha256(database.encode()).digest())
        else:
            store = open_store(new_file, scratch, new=True)
        copy_bundles(backup, folder, about.public_key, copied)
        # A study that still opens keeps its stations' passwords, and so their files.
        copy_matching(backup, folder, STATION_FILES, 0o600, replace=before is None)
        copy_matching(backup, folder, CENSUS_FILES, 0o644, replace=False)
        lost = copy_media(backup, folder, stored_files(saved, "Restoring"), copied)
        for file in lost:
            set_aside(folder, file)
            copied.lacking.append(f"media/{file.path} is missing or damaged in the backup")
        _load(saved, store, lost)
    copied.regained = regain_awaited(store, folder, backup)
    store.dispose()
    source.dispose()
    if new_file.exists():
        kept = _new_folder_to_keep(present) if present else scratch
        for file_name in sorted(folder.glob(f"{DATABASE}*"), reverse=True):
            durable.move(file_name, kept / file_name.name)
        durable.move(new_file, folder / DATABASE)
    if not present:
        settings.save(choices, folder / SETTINGS_FILE)
    shutil.rmtree(scratch)
    mosquitto.refresh(study := Study(folder))
    return Restored(study, about.utc, copied, before)
