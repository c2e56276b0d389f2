"""Copying a sound into the study, once however often it is imported."""

import hashlib
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from ringless_models.sound.files import MAX_CLIP_SECONDS, pieces
from ringless_server.db import schema
from ringless_server.db.changed_days import touch
from ringless_server.imports.media import safe_name
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


class Measured(NamedTuple):
    path: Path
    purpose: str
    sha256: str
    key: str
    seconds: float


def measure(study: Study, purpose: str, path: Path) -> Measured:
    """The slow part, which may run beside others. A sound that is already there is not decoded again."""
    if not path.is_file():
        raise RinglessError(f"{path} does not exist")
    sha256 = durable.sha256(path)
    key = hashlib.sha256(f"{purpose} {sha256}".encode()).hexdigest()[:32]
    with study.store.connect() as connection:
        seconds = connection.scalar(select(schema.sounds.c.seconds).where(schema.sounds.c.id == key))
    seconds = seconds or sum(piece.seconds for piece in pieces(path))
    if purpose == "call" and seconds > MAX_CLIP_SECONDS:
        raise RinglessError(f"{path} lasts over {MAX_CLIP_SECONDS // 60} minutes, so it is not one call")
    return Measured(path, purpose, sha256, key, seconds)


def take_sound(
    study: Study, connection: Connection, sound: Measured, folder: str, **facts: Any
) -> tuple[dict[str, Any], bool]:
    """The sound's row, and whether it is new. One that is already there is left as it is."""
    (path, purpose, sha256, key, seconds), sounds = sound, schema.sounds
    if beyond := [start for start, _, _ in facts.get("selections") or [] if start > seconds]:
        raise RinglessError(f"{path} ends before its table's call at {beyond[0]:g} s")
    if old := connection.execute(select(sounds).where(sounds.c.id == key)).first():
        return old._asdict(), False
    name = f"{safe_name(path.stem)}_{sha256[:12]}.{safe_name(path.suffix.lower())}"
    row: dict[str, Any] = facts | {
        "id": key,
        "purpose": purpose,
        "imported": True,
        "seconds": seconds,
        "sha256": sha256,
        "size": path.stat().st_size,
        "path": f"_imported/{purpose}s/{safe_name(folder)}/{name}",
    }
    with path.open("rb") as source, durable.drafting(study.media / row["path"]) as copy:
        shutil.copyfileobj(source, copy)
    connection.execute(sounds.insert().values(row | {"arrived": time.time()}))
    touch(connection, [(row.get("station"), row.get("day"))])
    # Reading the next file may take minutes, and stations must be able to write meanwhile.
    connection.commit()
    return row, True


def amend(connection: Connection, row: dict[str, Any], facts: dict[str, Any]) -> None:
    if changes := {name: value for name, value in facts.items() if row[name] != value}:
        connection.execute(schema.sounds.update().where(schema.sounds.c.id == row["id"]).values(changes))
        touch(connection, ((one["station"], one["day"]) for one in (row, row | changes)))
        connection.commit()
