"""Dates as people write them. Day and month are never swapped on a guess."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from dateutil import parser

from ringless_shared.errors import RinglessError

Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")

_LONGEST = 80
_NUMERIC = re.compile(r"([0-9]{1,4})[-/.: ] ?([0-9]{1,2})[-/.: ] ?([0-9]{1,4})(?![0-9])\.?(.*)")
_SPREADSHEET_DAYS = re.compile(r"[3-6][0-9]{4}([.,][0-9]+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def read_dates(texts: Mapping[str, str], order: Order | None = None, unset_clocks: bool = False) -> dict[str, datetime]:
    """Read one file's dates, which share an order. `texts` maps each spelling to where it stands."""
    readings, failures = [], []
    for candidate in [order] if order else ORDERS:
        reading: dict[str, datetime] = {}
        for text, place in texts.items():
            if (date := read_date(text, candidate, unset_clocks)) is None:
                failures.append((len(reading), f"{place}: {text[:60]!r} is not a date. Write it as 2025-03-26."))
                break
            reading[text] = date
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


def read_date(text: str, order: Order, unset_clocks: bool = False) -> datetime | None:
    """None if it is no date. With `unset_clocks` it may be in 1970, where such clocks start."""
    try:
        date = _parse(text, order) if len(text) <= _LONGEST else None
    except (ValueError, ArithmeticError):
        return None
    return date if date and (1970 if unset_clocks else 1971) <= date.year < 2200 else None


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
        if not clock:
            return day
        text = f"{day:%Y-%m-%d} {clock}"
    # dateutil fills what is missing from its default, so a partial date reads differently under two.
    first, second = (parser.parse(text, default=datetime(2000 + 4 * n, n, n), tzinfos=_zone) for n in (1, 3))
    if first != second:
        raise ValueError(text)
    first.utcoffset()  # It raises where the offset is a day or more.
    return first


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} could be several zones")
    return offset
