"""`ringless backup`: a folder that holds the study as it was at one moment. A repeat copies only what is new."""

import time
from pathlib import Path

from filelock import FileLock, Timeout

from ringless_server.backup.about import SAVED_SETTINGS, read_about, write_about
from ringless_server.backup.copying import (
    Copied,
    copy_bundles,
    copy_file,
    copy_keys,
    copy_matching,
    copy_media,
    regain_awaited,
    stored_files,
)
from ringless_server.backup.snapshots import snapshot
from ringless_server.db.store import DATABASE, engine_for
from ringless_server.study.folder import SETTINGS_FILE, Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import is_the_systems

STATION_FILES, CENSUS_FILES = "stations/[!.]*", "jobs/census-*/[!.]*"


def _claim(study: Study, folder: Path) -> None:
    if folder.resolve().is_relative_to(study.folder.resolve()):
        raise RinglessError("a backup inside the study would be lost with it. Choose another disk.")
    if not folder.exists() or all(is_the_systems(file.name) for file in folder.iterdir()):
        write_about(folder, study.keys.public, None)
    elif read_about(folder).public_key != study.keys.public:
        raise RinglessError(f"{folder} is a backup of another study")


def back_up(study: Study, folder: Path) -> Copied:
    """Every media file is checked on both sides, and the side where it is lost or damaged gets it from the other."""
    _claim(study, folder)
    try:
        lock = FileLock(folder / "backup.lock").acquire(timeout=0)
    except Timeout:
        raise RinglessError(f"another backup is being written to {folder}") from None
    with lock:
        copied, back, began, draft = Copied(), Copied(), time.time(), folder / "next.sqlite"
        awaited = regain_awaited(study.store, study.folder, folder)
        snapshot(study.store, draft)
        moment = engine_for(draft)
        with moment.connect() as connection:
            copy_media(folder, study.folder, stored_files(connection, "Checking"), back)
            lost = copy_media(study.folder, folder, stored_files(connection, "Backing up"), copied)
        moment.dispose()
        copied.regained = awaited + back.new + back.mended
        copied.lacking += [f"media/{file.path} is missing or damaged" for file in lost]
        copy_keys(study.folder, folder, study.keys.public, copied)
        copy_bundles(study.folder, folder, study.keys.public, copied)
        copy_matching(study.folder, folder, STATION_FILES, 0o600)
        copy_matching(study.folder, folder, CENSUS_FILES, 0o644)
        copy_file(study.folder / SETTINGS_FILE, folder / SAVED_SETTINGS, 0o600)
        durable.move(draft, folder / DATABASE)
        write_about(folder, study.keys.public, began)
    return copied
