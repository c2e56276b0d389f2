"""The station of a log that does not say where it is from."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import Literal

from ringless_server.evidence.names import folded
from ringless_server.imports.account import some_of
from ringless_shared.errors import RinglessError

type StationFrom = Literal["name", "folder"]

_MONTH = r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct(ober)?|nov|dec|[a-z]+ember"
_DATE = re.compile(
    r"(?<![0-9])((19|20)[0-9]{2}([-_.]?[01][0-9])([-_.]?[0-3][0-9])|[0-9]{2}[-_.][0-9]{2}[-_.](20)?[0-9]{2})"
    r"([T_ -][0-9]{2}([-_.]?[0-9]{2}){1,2})?(?![0-9])"
)
_NO_PLACE = re.compile(
    rf"(?i)(data|rfid|tag|read|log|logger|dump|download|backup|export|card|raw|week|check|visit|season|{_MONTH})s?"
    r"|(?<![0-9])(19|20)[0-9]{2}(?![0-9])"
)
_COPY = re.compile(r"(?i)([ _-]*\([0-9]+\)|[ _-]+(copy|kopie|copie|copia)( [0-9]+)?)+$")
_FIXED_NAME = re.compile(r"(?i)(data_?|rfid_?)?(log|data)s?[ _-]?[0-9]*|logger[0-9]{2}|")
"""What loggers call their files whichever logger they are, or nothing."""


def _undated(name: str) -> str:
    return _DATE.sub("", name).strip(" _-.")


def _own_name(path: Path) -> str:
    """`GR10DATA_2016_01_25.TXT` and `GR10_2016-01-25.csv` are both from GR10."""
    prefixed = re.match(r"(?i)(.+?)[ _-]*(?:DATA|RFIDLOG)", path.stem)
    name = _undated(prefixed[1] if prefixed and not _FIXED_NAME.fullmatch(path.stem) else path.stem)
    return "" if _FIXED_NAME.fullmatch(_COPY.sub("", name)) else name


def _places(path: Path) -> tuple[str, ...]:
    """The folders above a log, without those that only say when it was downloaded."""
    names = (_undated(name) for name in path.absolute().resolve().parent.parts[1:])
    return tuple(name for name in names if name and not _is_an_occasion(name))


def _is_an_occasion(folder: str) -> bool:
    return (
        bool(_NO_PLACE.search(folder))
        and not re.search(r"[^\W\d_]", _NO_PLACE.sub("", folder))
        and not re.match(r"(?i)logger", folder)
    )


class StationNames:
    """For all the files of one import, since a name that several folders have may be that of several loggers."""

    def __init__(self, files: Collection[Path], stations: Collection[str], source: StationFrom | None) -> None:
        """`stations` are the study's, by their folded names."""
        self._source, own_names = source, {file: _own_name(file) for file in files}
        spellings = defaultdict(set)
        for name in own_names.values():
            spellings[folded(_COPY.sub("", name))].add(folded(name))
        self._names: dict[Path, str] = {}
        for file, name in own_names.items():
            # `oak (1)` is a second download of oak, but `feeder (1)` beside `feeder (2)` may be another feeder.
            key = folded(original := _COPY.sub("", name))
            is_a_copy = key in stations or key in spellings[key] or len(spellings[key]) == 1
            self._names[file] = original if is_a_copy else name
        self._folders = defaultdict(set)
        for file in files:
            self._folders[folded(self._first_choice(file))].add(_places(file))

    def _first_choice(self, file: Path) -> str:
        own = self._names[file] if self._source != "folder" else ""
        return own or "".join(_places(file)[-1:]) or file.stem

    def of(self, file: Path) -> tuple[str, str]:
        """The name, and where it comes from."""
        name = self._first_choice(file)
        source = "the file's name" if name == self._names[file] else "the file's folder"
        folders = self._folders[folded(name)]
        if len(folders) == 1 or self._source == "name":
            return name, source
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
        if self._source == "folder":
            return " ".join(_places(file)[shared:]) or name, source
        differing = ["/".join(own[shared:]) or "." for own in folders]
        raise RinglessError(
            f"{file}: logs of {name} lie in several folders ({some_of(differing)}). "
            "Give --station-from folder if those are stations, or --station-from name if the logs are all of one."
        )
