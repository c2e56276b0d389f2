"""Dates as people write them. Day and month are never swapped on a guess."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from ringless_shared.errors import RinglessError

Order = Literal["dmy", "mdy", "ymd"]

_NUMERIC = re.compile(r"([0-9]{1,4})[-/.: ] ?([0-9]{1,2})[-/.: ] ?([0-9]{1,4})(?![0-9])\.?(.*)")
_SPREADSHEET_DAYS = re.compile(r"[3-6][0-9]{4}([.,][0-9]+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def read_dates(texts: Mapping[str, str], order: Order | None = None) -> dict[str, datetime]:
    """Read one file's dates, which share an order. `texts` maps each spelling to where it stands."""
    readings, failures = [], []
    for candidate in [order] if order else ["dmy", "mdy", "ymd"]:
        reading = {}
        for text, place in texts.items():
            try:
                reading[text] = _parse(text, candidate)
            except (ValueError, OverflowError):
                failures.append((len(reading), f"{place}: {text!r} is not a date. Write it as 2025-03-26."))
                break
        else:
            readings.append(reading)
    if not readings:
        raise RinglessError(max(failures)[1])
    for text, place in texts.items():
        if len(days := {reading[text].date().isoformat() for reading in readings}) > 1:
            raise RinglessError(
                f"{place}: {text!r} could be {' or '.join(sorted(days))}. Give --date-order dmy, mdy or ymd."
            )
    return readings[0]


def _parse(text: str, order: str) -> datetime:
    if _SPREADSHEET_DAYS.fullmatch(text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if match := _NUMERIC.fullmatch(text):
        parts = dict(zip("ymd" if len(match[1]) == 4 else order, match.groups(), strict=False))
        if len(parts["y"]) not in (2, 4) or len(parts["d"]) > 2:
            raise ValueError(text)
        day = datetime(int(parts["y"].rjust(4, "x").replace("xx", "20")), int(parts["m"]), int(parts["d"]))
        clock = re.sub(r"^[T_ ,]+", "", match[4])
        clock = re.sub(r"^([0-9]{2})[-.]([0-9]{2})[-.]([0-9]{2})", r"\1:\2:\3", clock)
        text = f"{day:%Y-%m-%d} {clock}"
    from dateutil import parser  # Every command loads this module, and few read a date.

    # dateutil fills what is missing from its default, so a partial date reads differently under two.
    first, second = (parser.parse(text, default=datetime(2000 + 4 * n, n, n), tzinfos=_zone) for n in (1, 3))
    if first != second or not 1970 < first.year < 2200:
        raise ValueError(text)
    return first


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} could be several zones")
    return offset
