"""When a sound file was recorded and by what, as AudioMoths, Song Meters and GUANO metadata say it."""

import logging
import re
import wave
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import guano

from ringless_models.sound.files import comment
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_names import read_name

_AUDIOMOTH = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d/\d\d/\d{4}) "
    r"\(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)(?: by AudioMoth (\w+))?"
)
_HEX_TIME = re.compile(r"[56][0-9A-F]{7}\.WAV")
"""Early AudioMoths name a file by its Unix time."""

_DATE_AND_TIME = re.compile(r"(?<!\d)(\d{8})\$?(\d{6})(?!\d)")
_FROM_DATE = re.compile(r"[_ -]*(?:0\+1_+)?(?<!\d)(?:19|20)\d\d-?\d\d-?\d\d.*")

logging.getLogger("guano").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Origin:
    """`moment` has no zone unless the recorder gave one. `recorder` is its name, its serial number or its folder."""

    moment: datetime | None
    recorder: str


def _from_guano(path: Path) -> tuple[datetime | None, str | None]:
    with suppress(ValueError, EOFError, OSError, wave.Error):
        found = guano.GuanoFile(str(path))
        moment = found.get("Timestamp")
        return moment if isinstance(moment, datetime) else None, found.get("Serial")
    return None, None


def _from_audiomoth(path: Path) -> tuple[datetime | None, str | None]:
    with suppress(RinglessError, ValueError):
        if match := _AUDIOMOTH.search(comment(path)):
            clock, day, sign, hours, minutes, serial = match.groups()
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
            return datetime.strptime(f"{day} {clock}", "%d/%m/%Y %H:%M:%S").replace(tzinfo=timezone(offset)), serial
    return None, None


def origin_of(path: Path) -> Origin:
    """What is inside the file counts before its name."""
    inside = [_from_guano(path), _from_audiomoth(path)] if path.suffix.lower() == ".wav" else []
    _, named, timed = read_name(_DATE_AND_TIME.sub(r"\1_\2", path.stem))
    if not timed:
        named = datetime.fromtimestamp(int(path.stem, 16), UTC) if _HEX_TIME.fullmatch(path.name) else None
    moments = [moment for moment in (*(moment for moment, _ in inside), named) if moment]
    prefix = _FROM_DATE.sub("", path.stem) if timed else ""
    serial = next((serial for _, serial in inside if serial), None)
    moment = next((moment for moment in moments if moment.tzinfo), moments[0] if moments else None)
    return Origin(moment, prefix or serial or path.resolve().parent.name)
