"""`ringless check`: the database, every file against its hash, the bundles, and the keys."""

import os
from collections.abc import Iterator

from sqlalchemy.exc import DatabaseError

from ringless_server.backup.copying import not_whole_in, set_aside, stored_files
from ringless_server.db.changed_days import touch_media
from ringless_server.fleet.orders import ask_to_resend
from ringless_server.registry.bundles import bundles_in
from ringless_server.study.folder import SETTINGS_FILE, Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle

_RESTORE = "`ringless restore` brings it back from a backup."


def _database(study: Study) -> list[str]:
    """PostgreSQL looks after its own pages and keys."""
    try:
        with study.store.connect() as connection:
            if connection.dialect.name != "sqlite":
                return []
            found = [line for line in connection.exec_driver_sql("PRAGMA integrity_check(3)").scalars() if line != "ok"]
            orphans = connection.exec_driver_sql("PRAGMA foreign_key_check").first()
            return [*found, f"a row in {orphans[0]} refers to nothing in {orphans[2]}"] if orphans else found
    except (DatabaseError, RinglessError) as error:
        return [str(getattr(error, "orig", error))]


def _media(study: Study, repair: bool) -> Iterator[str]:
    with study.store.connect() as connection:
        bad = list(not_whole_in(study.media, stored_files(connection, "Checking")))
    # An import's row stays as it is, for a restore or the same import to mend.
    sent = [file for file in bad if not file.path.startswith("_")]
    if repair and bad:
        for file in bad:
            set_aside(study.folder, file)
        with study.store.begin() as connection:
            for file in sent:
                connection.execute(file.table.update().where(file.table.c.id == file.id).values(arrived=None))
                touch_media(connection, file.table, [file.id])
            ask_to_resend(connection, {file.station for file in sent})
    for file in bad:
        mending = f"Station {file.station} will send it again if it still has it." if repair else "Try --repair."
        mending = "Importing it again brings it back." if file.path.startswith("_") else mending
        yield f"media/{file.path} is missing or damaged. {mending} `ringless backup` regains it from a backup."


def _secrets(study: Study, repair: bool) -> Iterator[str]:
    patterns = ("keys/*", "stations/*.toml", "mosquitto/passwords", SETTINGS_FILE)
    for file in (file for pattern in patterns for file in sorted(study.folder.glob(pattern))):
        secret = (
            file.name != SETTINGS_FILE
            or study.settings.database
            or study.settings.external_broker
            or study.settings.alerts.webhook
        )
        if secret and os.name == "posix" and file.stat().st_mode & 0o077:
            if repair:
                file.chmod(0o600)
            mending = "Mended." if repair else "Try --repair."
            yield f"{file.relative_to(study.folder)} could be read by others. {mending}"


def check_study(study: Study, repair: bool) -> Iterator[str]:
    """Yields each problem."""
    yield from _secrets(study, repair)
    try:
        public_key, _, _ = study.keys.public, study.keys.authority, study.keys.certificate_key.stat()
    except (OSError, ValueError) as error:
        public_key = None
        yield f"A key is missing or damaged ({error}). {_RESTORE}"
    for folder in bundles_in(study.bundles):
        try:
            bundle.verify(folder, public_key)
        except RinglessError as error:
            yield f"Bundle {folder.name}: {error}. {_RESTORE}"
    if damage := _database(study):
        yield f"The database is damaged ({damage[0]}). {_RESTORE}"
    else:
        yield from _media(study, repair)
