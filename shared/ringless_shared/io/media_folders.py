"""What the folders above a picture or call stand for: a bird, a station, a day, or only a camera's own filing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io.media_names import read_name
from ringless_shared.tags import parse_tag

_LEVELS = ("individual", "station", "-")

_CAMERAS_OWN = re.compile(r"(?i)DCIM(?:[ _-].*)?|1[0-9]{2}[A-Z_][A-Z0-9_]{4}")
"""As the DCF standard has cameras name them: DCIM, 100RECNX, 101_BTCF."""

_LIKE_A_STATION = re.compile(
    r"(?i)(?:station|site|camera|cam|feeder|trap|nest ?box|plot)(?:[ _-]?[0-9]+[a-z]?|[ _-][a-z0-9]+|(?-i:[A-Z][0-9]*))"
)
_CAMTRAP_R = re.compile(r"(.+?)__(?:.+__)?[0-9]{4}-[0-9]{2}-[0-9]{2}__[0-9]{2}-[0-9]{2}")
"""camtrapR names a picture STATION__CAMERA__DATE__TIME(1).JPG, with or without the camera."""


@dataclass(frozen=True)
class FolderFacts:
    individual: str = ""
    station: str | None = None
    day: datetime | None = None


def read_levels(text: str) -> list[str]:
    """From `--folders station/-/individual`."""
    levels = [level.strip() for level in text.lower().strip("/").split("/")]
    if set(levels) - set(_LEVELS) or levels.count("individual") > 1 or levels.count("station") > 1:
        raise RinglessError("--folders says what each level is: individual, station or -, as in station/individual")
    return levels


def _day(folder: str) -> datetime | None:
    return read_name(folder.replace("_", "-"))[1] if re.fullmatch(r"[0-9_-]{8,10}", folder) else None


@dataclass(frozen=True)
class FolderLayout:
    """`levels` is what the user says that each level of folders is. Otherwise the names decide.

    `stations` and `birds` are the study's, in lower case. With no `stations`, no folder is taken for one.
    """

    levels: Sequence[str] = ()
    stations: Collection[str] | None = None
    birds: Collection[str] = ()

    def read(self, file: Path, root: Path) -> FolderFacts:
        folders = file.relative_to(root).parts[:-1]
        day = next(filter(None, map(_day, folders)), None)
        if self.levels:
            stated = dict(zip(self.levels, folders, strict=False))
            return FolderFacts(stated.get("individual", ""), stated.get("station"), day)
        renamed = _CAMTRAP_R.match(file.stem)
        station = renamed[1] if renamed else None
        names = [folder for folder in folders if not _day(folder) and not _CAMERAS_OWN.fullmatch(folder)]
        if names and not station and self._is_a_station(names[0]):
            station = names[0]
        on_a_card = any(map(_CAMERAS_OWN.fullmatch, folders))
        # Around a card's folders, and under a station's, a name may as well be a camera's, a check's or a species'.
        if on_a_card or (station and station in (*names, root.name)):
            names = [name for name in names if name != station and self._is_a_bird(name)]
        return FolderFacts(names[0] if names else "", station, day)

    def _is_a_bird(self, name: str) -> bool:
        return name.casefold() in self.birds or parse_tag(name) is not None

    def _is_a_station(self, name: str) -> bool:
        if self.stations is None or self._is_a_bird(name):
            return False
        return name.casefold() in self.stations or bool(_LIKE_A_STATION.fullmatch(name))
