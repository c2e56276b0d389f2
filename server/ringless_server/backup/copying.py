"""Copying a study's files to and from a backup. A damaged file never replaces a sound one."""

import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from sqlalchemy import Connection, Engine, Table, func, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch_media
from ringless_server.parallel import in_order
from ringless_server.progress import progress
from ringless_server.registry.bundles import bundles_in
from ringless_server.study.keys import Keys
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.folders import inside
from ringless_shared.protocol import bundle


@dataclass
class Copied:
    """Counts of media files. `mended` ones had been damaged where they were copied to."""

    new: int = 0
    mended: int = 0
    regained: int = 0
    lacking: list[str] = field(default_factory=list)


class StoredFile(NamedTuple):
    table: Table
    id: str
    station: str
    path: str
    size: int
    sha256: str

    def is_whole_in(self, media: Path) -> bool:
        file = media / self.path
        try:
            return file.stat().st_size == self.size and durable.sha256(file) == self.sha256
        except OSError:  # As on a bad sector.
            return False


def stored_files(connection: Connection, what: str, arrived: bool = True) -> Iterator[StoredFile]:
    """Each picture and sound whose file has arrived or, with `arrived` false, is awaited."""
    for table in (schema.pictures, schema.sounds):
        these = table.c.arrived.is_not(None) if arrived else table.c.arrived.is_(None)
        if total := connection.scalar(select(func.count()).where(these)):
            query = select(*table.c["id", "station", "path", "size", "sha256"]).where(these)
            rows = connection.execute(query.execution_options(yield_per=1000))
            yield from (StoredFile(table, *row) for row in progress(rows, f"{what} {table.name}", total))


def not_whole_in(media: Path, files: Iterable[StoredFile]) -> Iterator[StoredFile]:
    return filter(None, in_order(lambda file: None if file.is_whole_in(media) else file, files))


def copy_file(source: Path, target: Path, mode: int = 0o644) -> None:
    with source.open("rb") as original, durable.drafting(target, mode) as copy:
        shutil.copyfileobj(original, copy)


def set_aside(folder: Path, file: StoredFile) -> None:
    """Part of a damaged picture or sound may still be of use."""
    if (folder / "media" / file.path).exists():
        durable.move(folder / "media" / file.path, folder / "damaged" / file.path)


def copy_media(source: Path, target: Path, files: Iterable[StoredFile], copied: Copied) -> list[StoredFile]:
    """Between a study's and a backup's folder. Returns the files that are whole in neither."""
    lost = []
    for file in not_whole_in(target / "media", files):
        if file.is_whole_in(source / "media"):
            damaged = (target / "media" / file.path).exists()
            copied.new, copied.mended = copied.new + (not damaged), copied.mended + damaged
            copy_file(source / "media" / file.path, target / "media" / file.path)
        else:
            lost.append(file)
    return lost


def regain_awaited(store: Engine, folder: Path, backup: Path) -> int:
    """Files that the study gave up or never got, and that it or the backup has after all. Returns their number."""
    with store.connect() as connection:
        found = [
            (file, place)
            for file in stored_files(connection, "Looking for missing", arrived=False)
            if (place := next((place for place in (folder, backup) if file.is_whole_in(place / "media")), None))
        ]
    for file, place in found:
        if place != folder:
            copy_file(place / "media" / file.path, folder / "media" / file.path)
        with store.begin() as connection:
            connection.execute(file.table.update().where(file.table.c.id == file.id).values(arrived=time.time()))
            touch_media(connection, file.table, [file.id])
    return len(found)


def _differs(source: Path, target: Path) -> bool:
    return not target.exists() or durable.sha256(source) != durable.sha256(target)


def _is_sound_key(file: Path, public_key: str) -> bool:
    content = file.read_bytes()
    try:
        if file.suffix == ".crt":
            x509.load_pem_x509_certificate(content)
        elif file.name == "broker.key":
            load_pem_private_key(content, None)
        elif file.name == "signing.key":
            return Keys(file.parent).public == public_key
    except ValueError:
        return False
    return content.isascii() and bool(content.strip(b"\0"))


def copy_keys(source: Path, target: Path, public_key: str, copied: Copied, keep_sound: bool = False) -> None:
    """Keys never change, so one of two that differ is damaged. The one that is replaced is kept all the same.

    Damage does not always show, so with `keep_sound` a key that looks sound stays: a study's own is the one in use.
    """
    (target / "keys").mkdir(mode=0o700, exist_ok=True)
    for name in (file.relative_to(source) for file in source.glob("keys/[!.]*")):
        if _differs(original := inside(source, name), target / name):
            if keep_sound and (target / name).exists() and _is_sound_key(target / name, public_key):
                continue
            if not _is_sound_key(original, public_key):
                copied.lacking.append(f"{original} is damaged")
                continue
            if (target / name).exists():
                copy_file(target / name, target / "damaged" / name, 0o600)
            copy_file(original, target / name, 0o600)


def copy_matching(source: Path, target: Path, pattern: str, mode: int, replace: bool = True) -> None:
    for name in (file.relative_to(source) for file in source.glob(pattern) if file.is_file()):
        if _differs(original := inside(source, name), target / name) and (replace or not (target / name).exists()):
            copy_file(original, target / name, mode)


def copy_bundles(source: Path, target: Path, public_key: str, copied: Copied) -> None:
    for folder in bundles_in(source / "bundles"):
        try:
            bundle.verify(folder, public_key)
        except RinglessError as error:
            copied.lacking.append(str(error))
            continue
        # The manifest goes last, so that half a bundle is never taken for one.
        for file in sorted(folder.iterdir(), key=lambda file: file.name == bundle.MANIFEST):
            if _differs(original := inside(source, name := file.relative_to(source)), target / name):
                copy_file(original, target / name)
