"""A study: one folder with its settings, database, media, keys and bundles."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from sqlalchemy import Engine

from ringless_server.db.basis import Basis, follow_settings
from ringless_server.db.store import open_store
from ringless_server.study.keys import Keys
from ringless_server.study.settings import StudySettings
from ringless_shared.errors import RinglessError
from ringless_shared.settings import files as settings

SETTINGS_FILE = "ringless.toml"


class Study:
    def __init__(self, folder: Path) -> None:
        if not (folder / SETTINGS_FILE).is_file():
            raise RinglessError(
                f"{folder.resolve()} is not a study. Give --study DIR, or make one with `ringless init`."
            )
        self.folder = folder
        self.settings = settings.load(StudySettings, folder / SETTINGS_FILE)
        self.zone = ZoneInfo(self.settings.timezone)
        self.basis = Basis(self.settings.timezone, float(self.settings.visit_gap), float(self.settings.flock_gap))
        self.keys = Keys(folder / "keys")
        self.media, self.bundles, self.work = folder / "media", folder / "bundles", folder / "work"

    @classmethod
    def create(cls, folder: Path, study_settings: StudySettings) -> Self:
        if any((folder / name).exists() for name in (SETTINGS_FILE, "keys", "study.sqlite")):
            raise RinglessError(f"{folder} already holds a study")
        folder.mkdir(parents=True, exist_ok=True)
        open_store(study_settings.database or folder / "study.sqlite", folder, new=True).dispose()
        Keys(folder / "keys").create(study_settings.broker.addresses)
        settings.save(study_settings, folder / SETTINGS_FILE)
        return cls(folder)

    @cached_property
    def store(self) -> Engine:
        if not self.settings.database and not (self.folder / "study.sqlite").exists():
            raise RinglessError(f"the study's database, {self.folder / 'study.sqlite'}, is missing")
        store = open_store(self.settings.database or self.folder / "study.sqlite", self.folder)
        follow_settings(store, self.basis)
        return store

    def local(self, utc: float) -> datetime:
        return datetime.fromtimestamp(utc, self.zone)
