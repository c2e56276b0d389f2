"""When a sound file was recorded and by what, as its metadata and its name say."""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from ringless_models.sound.riff import read_riff
from ringless_shared.io.dates import ORDERS, Order, read_date
from ringless_shared.io.media_names import read_name

_AUDIOMOTH = re.compile(
    rb"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d/\d\d/\d{4}) "
    rb"\(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)(?: by AudioMoth (\w+))?"
)
_HEX_TIME = re.compile(r"[56][0-9A-F]{7}\.WAV")
"""Early AudioMoths name a file by its Unix time."""

_BIRDNET_PI = re.compile(r".*?(\d{4}-\d\d-\d\d)-birdnet-(?:(RTSP_\d+)-)?(.*)")
_BIRDNET_GO = re.compile(r"[a-z_]+_\d{1,3}p_(?=\d{8}T)")
"""Both put the species and its score where a recorder would put its name."""

_DATE_AND_TIME = re.compile(r"(?<!\d)(\d{8})\$?(\d{6})(?!\d)")
_SHORT_DATE = re.compile(r"(.*?)[_ -]*(?<!\d)(\d\d)(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)(?!\d)")
_FROM_DATE = re.compile(r"[_ -]*(?:(?:(?<=__)[01]|(?<=_)(?:-[01]-|0\+1))_+)?(?<!\d)(?:19|20)\d\d-?\d\d-?\d\d.*")
"""A Song Meter puts the channel between its name and the date: `__0__`, `_-1-_` or `_0+1_`."""

_WAMD_SERIAL, _WAMD_TIME = 2, 5

type _Note = tuple[datetime | None, str | None]
"""A moment and a serial number."""


@dataclass(frozen=True)
class Origin:
    """`moment` has no zone unless the recorder gave one. `recorder` is its name, its serial number or its folder.

    `source` says where the moment is from. `ambiguity` says why there is none, if the name has one that is unclear.
    """

    moment: datetime | None
    recorder: str
    source: str = "its name"
    recorder_is_folder: bool = False
    ambiguity: str | None = None


def _stated(timestamp: bytes | None, serial: bytes | None) -> _Note:
    moment = None
    with suppress(ValueError):
        text = re.sub(r"([+-])(\d):", r"\g<1>0\2:", (timestamp or b"").decode().strip("\0 \r"))
        moment = datetime.fromisoformat(text) if ":" in text else None
    return moment, match[0].decode().strip() if (match := re.match(rb"[ -~]+", serial or b"")) else None


def _from_guano(chunk: bytes) -> _Note:
    fields = dict(re.findall(rb"(?m)^(Timestamp|Serial) *: *(.*)", chunk))
    return _stated(fields.get(b"Timestamp"), fields.get(b"Serial"))


def _from_wamd(chunk: bytes) -> _Note:
    """Wildlife Acoustics' fields each have a 16-bit number and a 32-bit length."""
    fields, place = {}, 0
    while place + 6 <= len(chunk):
        number, size = struct.unpack_from("<HI", chunk, place)
        fields[number], place = chunk[place + 6 : place + 6 + size], place + 6 + size
    return _stated(fields.get(_WAMD_TIME), fields.get(_WAMD_SERIAL))


def _from_audiomoth(chunk: bytes) -> _Note:
    with suppress(ValueError, OverflowError):
        if match := _AUDIOMOTH.search(chunk):
            clock, day, sign, hours, minutes, serial = (part.decode() for part in match.groups(b""))
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
            moment = datetime.strptime(f"{day} {clock}", "%d/%m/%Y %H:%M:%S")
            return moment.replace(tzinfo=timezone(offset)), serial or None
    return None, None


_READERS = {
    b"guan": ("GUANO metadata", _from_guano),
    b"wamd": ("a Song Meter's metadata", _from_wamd),
    b"LIST": ("an AudioMoth's comment", _from_audiomoth),
}


def _from_name(path: Path, order: Order | None) -> tuple[list[datetime], str]:
    """Each moment that the name could mean, and the recorder's name."""
    stem = _DATE_AND_TIME.sub(r"\1_\2", _BIRDNET_GO.sub("", _BIRDNET_PI.sub(r"\2_\1_\3", path.stem, 1), 1))
    _, moment, timed = read_name(stem)
    if moment and timed:
        return [moment], _FROM_DATE.sub("", stem)
    if _HEX_TIME.fullmatch(path.name):
        return [datetime.fromtimestamp(int(path.stem, 16), UTC)], ""
    if match := _SHORT_DATE.match(stem):
        text = "{}/{}/{} {}:{}:{}".format(*match.groups()[1:])
        readings = {read_date(text, candidate) for candidate in ([order] if order else ORDERS)}
        if moments := sorted(moment for moment in readings if moment and moment.year <= datetime.now().year):
            return moments, match[1]
    return [], ""


def origin_of(path: Path, order: Order | None = None) -> Origin:
    """What is inside the file counts before its name, and a moment with a zone before one without."""
    chunks = {}
    with suppress(OSError):
        chunks = read_riff(path).notes
    inside = {source: read(chunks[name]) for name, (source, read) in _READERS.items() if name in chunks}
    named, prefix = _from_name(path, order)
    moments = [(moment, source) for source, (moment, _) in inside.items() if moment and 1970 <= moment.year < 2200]
    moments += [(named[0], "its name")] if len(named) == 1 else []
    moment, source = min(moments, key=lambda found: found[0].tzinfo is None, default=(None, ""))
    recorder = prefix or next((serial for _, serial in inside.values() if serial), None)
    ambiguity = None
    if named and not moment:
        days = " or ".join(f"{candidate:%Y-%m-%d}" for candidate in named)
        ambiguity = f"{path}: the date in its name could be {days}. Give --date-order dmy, mdy or ymd."
    return Origin(moment, recorder or path.resolve().parent.name, source, not recorder, ambiguity)
