"""Copying a sound into the study, once however often it is imported."""

import hashlib
import shutil
import time
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from sqlalchemy import select

from ringless_models.sound.files import MAX_CLIP_SECONDS, pieces
from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.imports.media import copy_path, is_lost, mark_regained
from ringless_server.imports.run import ImportRun
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable


class SoundFacts(TypedDict, total=False):
    """The columns of a sound's record that an import may set. Each of `selections` is a start, an end and a kind."""

    day: date | None
    utc: float | None
    station: str | None
    site: str | None
    kind: str | None
    song: str | None
    start: float
    end: float
    selections: list[list[float | str]] | None


class Measured(NamedTuple):
    """`key` is the sound's id in the study."""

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


def take_sound(run: ImportRun, sound: Measured, folder: str, facts: SoundFacts) -> tuple[SoundFacts, bool]:
    """What the study then holds of it, and whether it is new. One that is there already only regains a lost file."""
    sounds = schema.sounds
    if beyond := [float(call[0]) for call in facts.get("selections") or [] if float(call[0]) > sound.seconds]:
        raise RinglessError(f"{sound.path} ends before its table's call at {beyond[0]:g} s")
    held = run.connection.execute(select(sounds).where(sounds.c.id == sound.key)).first()
    if held and not is_lost(run.study, held.path, held.arrived):
        return cast(SoundFacts, held._asdict()), False
    path = held.path if held else copy_path(sound.path, sound.sha256, f"{sound.purpose}s", folder)
    if not run.options.dry_run:
        with sound.path.open("rb") as source, durable.drafting(run.study.media / path) as copy:
            shutil.copyfileobj(source, copy)
    with run.step() as change:
        if held:
            mark_regained(change.connection, sounds, sound.key)
        else:
            file = {"sha256": sound.sha256, "size": sound.path.stat().st_size, "path": path, "arrived": time.time()}
            amend(
                change, sound, {**facts, **file, "purpose": sound.purpose, "imported": True, "seconds": sound.seconds}
            )
        return cast(SoundFacts, change.get(sounds, id=sound.key)), True


def amend(change: Change, sound: Measured, facts: Mapping[str, object]) -> None:
    change.set(schema.sounds, {"id": sound.key}, dict(facts))
