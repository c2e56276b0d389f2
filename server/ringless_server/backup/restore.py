"""`ringless restore`. Into a study that still opens, it undoes what people did and keeps what stations sent."""

import tempfile
import time
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, func, select, text

from ringless_server.backup.back_up import (
    SAVED_SETTINGS,
    Copied,
    copy_file,
    copy_others,
    copy_rows,
    is_whole,
    read_about,
    snapshot,
    stored_files,
)
from ringless_server.db import schema
from ringless_server.db.changed_days import touch_all
from ringless_server.db.store import DATABASE, begin_at_once, open_store
from ringless_server.fleet import mosquitto
from ringless_server.fleet.orders import ask_to_resend
from ringless_server.monitoring.status import is_served
from ringless_server.registry.bundles import bundles_in
from ringless_server.study.folder import SETTINGS_FILE, Study
from ringless_server.study.keys import Keys
from ringless_server.study.settings import StudySettings
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.settings import files as settings


def _peoples_work() -> dict[Table, list[Any]]:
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


def _load(saved: Connection, store: Engine, absent: list[tuple[Table, str]]) -> None:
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
        for table, key in absent:
            connection.execute(table.update().where(table.c.id == key).values(arrived=None))
        touch_all(connection)
        ask_to_resend(connection)


def _present_store(study: Study) -> Engine:
    """The database as it was is kept, whether or not it is sound."""
    kept = study.folder / "before-restore" / time.strftime("%Y-%m-%d_%H-%M-%S")
    durable.make_folder(kept)
    try:
        snapshot(study.store, kept / DATABASE)
        return study.store
    except RinglessError as error:
        if study.settings.database:
            raise RinglessError(f"{error}. Restore into a new folder, with --database for an empty one.") from None
        if is_served(study):
            raise RinglessError(f"{error}. Stop `ringless serve`, and restore again.") from None
    if "store" in vars(study):
        study.store.dispose()
    for file in sorted(study.folder.glob(f"{DATABASE}*"), reverse=True):
        durable.move(file, kept / file.name)
    return open_store(study.folder / DATABASE, study.folder, new=True)


def restore(backup: Path, folder: Path, database: str | None = None) -> tuple[Study, float, Copied]:
    """Also returns when the backup was made."""
    about, copied, in_place = read_about(backup), Copied(), (folder / SETTINGS_FILE).exists()
    if about.utc is None:
        raise RinglessError(f"{backup} was never finished")
    # The backup's own database may be the live one, which a second study must not share.
    saved_settings = settings.load(StudySettings, backup / SAVED_SETTINGS).model_dump()
    choices = settings.checked(StudySettings, saved_settings | {"database": database}, "--database")
    if in_place and database:
        raise RinglessError("--database is for restoring into a new folder")
    if (folder / "keys/signing.key").exists() and Keys(folder / "keys").public != about.public_key:
        raise RinglessError(f"{backup} is a backup of another study")
    if not in_place and (folder / DATABASE).exists():
        raise RinglessError(f"{folder} has a database and no {SETTINGS_FILE}. Restore into a new folder.")
    durable.make_folder(folder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        # An older release's backup is migrated as a copy.
        copy_file(backup / DATABASE, Path(scratch, DATABASE))
        source, absent = open_store(Path(scratch, DATABASE), Path(scratch)), []
        with source.connect() as saved:
            if (found := saved.exec_driver_sql("PRAGMA quick_check").scalar()) != "ok":
                raise RinglessError(f"the backup's database is damaged: {found}")
            for table in (schema.pictures, schema.sounds):
                for path in saved.scalars(select(table.c.path)):
                    inside(folder / "media", path)
            for name in saved.scalars(select(schema.stations.c.name).union(select(schema.deployments.c.bundle))):
                if Path(name).name != name or name.startswith("."):
                    raise RinglessError(f"the backup names a station or bundle {name!r}, which leads out of its folder")
            copy_others(backup, folder, bundles_in(backup / "bundles"), about.public_key, copied)
            for table, row in stored_files(saved, "Restoring"):
                if is_whole(target := folder / "media" / row.path, row):
                    continue
                if is_whole(original := inside(backup / "media", row.path), row):
                    copy_file(original, target)
                    copied.new += 1
                else:
                    target.unlink(missing_ok=True)
                    absent.append((table, row.id))
                    copied.lacking.append(f"media/{row.path} is missing or damaged in the backup")
            store = (
                _present_store(Study(folder)) if in_place else open_store(database or folder / DATABASE, folder, True)
            )
            _load(saved, store, absent)
            store.dispose()
        source.dispose()
    if not in_place:
        settings.save(choices, folder / SETTINGS_FILE)
    mosquitto.refresh(study := Study(folder))
    return study, about.utc, copied
