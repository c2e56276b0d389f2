"""File names that say who and when: `TAG_DATE_TIME.jpg`."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from ringless_shared.records import Picture, Sound
from ringless_shared.tags import parse_tag

_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
"""In hours. Abbreviations that mean several zones, such as CST and IST, are not among them."""

_MOMENT = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})-?([0-9]{2})-?([0-9]{2})"
    r"(?:(?:__|[_T -])([0-9]{2})[-:._]?([0-9]{2})[-:._]?([0-9]{2})(?:\.[0-9]{1,7}(?![0-9]))?(?:"
    r"[_ ]?\(?(?:UTC|GMT)([+-][0-9]{1,2})(?:[:._]?(00|30|45))?"
    r"|_?([+-](?:0[0-9]|1[0-4]))[:_]?(00|30|45)"
    rf"|[_ ]?\(?({'|'.join(_ZONES)})(?![A-Za-z]))?)?(?![0-9])"
)


def picture_name(picture: Picture, moment: datetime) -> str:
    """No colons, which FAT and Windows forbid; the id keeps names apart when a clock repeats itself."""
    who = picture.tag or ("empty" if picture.trigger == "empty" else "untagged")
    return f"{who}_{moment:%Y-%m-%d_%H-%M-%S%z}_{picture.id[:12]}.jpg"


def sound_name(sound: Sound, moment: datetime) -> str:
    return f"{sound.purpose}s/{moment:%Y-%m-%d}/{moment:%Y-%m-%d_%H-%M-%S%z}_{sound.id[:12]}.flac"


def path_on_card(record: Picture | Sound) -> str:
    moment = datetime.fromtimestamp(record.stamp.utc, UTC)
    if isinstance(record, Sound):
        return sound_name(record, moment)
    return f"pictures/{moment:%Y-%m-%d}/{picture_name(record, moment)}"


def read_name(stem: str) -> tuple[str | None, datetime | None, bool]:
    """The tag and the moment in a file's name, each where present, and whether the moment has a time of day."""
    readings: list[tuple[str | None, datetime | None, bool]] = []
    for match in _MOMENT.finditer(stem):
        year, month, day, hour, minute, second, *offsets, zone = match.groups()
        hours, minutes = offsets[:2] if offsets[0] else offsets[2:]
        offset = f"{_ZONES[zone]:+03}:00" if zone else f"{hours[0]}{hours[1:]:0>2}:{minutes or '00'}" if hours else ""
        clock = f"T{hour}:{minute}:{second}{offset}" if hour else ""
        # A tag's own digits may look like a date.
        if match.start() or not parse_tag(stem.split("_")[0]):
            with suppress(ValueError):
                moment = datetime.fromisoformat(f"{year}-{month}-{day}{clock}")
                readings.append((parse_tag(stem[: match.start()].rstrip("_- ")), moment, bool(hour)))
    return max(readings, key=lambda reading: (reading[0] is not None, reading[2]), default=(None, None, False))
