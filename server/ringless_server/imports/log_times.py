"""From the dates and clock times in a log to UTC."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringless_server.imports.logs import Log
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order, read_dates

_DAY = 86_400
_CLOCK = r"(?i)^(?P<h>\d+):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[AP])?M? ?(?P<zone>.*)$"


def read_offset(text: str) -> tzinfo:
    """Such as +01:00, -8, UTC or Europe/Berlin."""
    if match := re.fullmatch(r"(?i)(?:UTC|GMT|Z)?(?:([+-]?)([01]?\d)(?::?([0-5]\d))?)?", text.strip()):
        shift = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-shift if match[1] == "-" else shift)
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise RinglessError(f"{text!r} is neither an offset such as +01:00 nor a zone such as Europe/Berlin") from None


def _each(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """Its distinct values, and which of them each row has."""
    coded = column.dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def clock_seconds(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Since midnight, or NaN; and the offset from UTC that each states, or NaN."""
    coded = column.dictionary_encode()
    parts = pc.extract_regex(pc.replace_substring(coded.dictionary, ",", "."), _CLOCK)
    hour, minute, second = (pc.utf8_lpad(parts.field(one), 1, "0").cast(pa.float64()).to_numpy() for one in "hms")
    half = pc.utf8_upper(parts.field("half")).to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "P"))
    sound = parts.is_valid().to_numpy(zero_copy_only=False) & (minute < 60) & (second < 61)
    zones, which = _each(parts.field("zone"))
    offsets = np.array([datetime.now(read_offset(one)).utcoffset().total_seconds() if one else np.nan for one in zones])  # type: ignore[union-attr]
    rows = coded.indices.to_numpy()
    return np.where(sound, 3600 * hour + 60 * minute + second, np.nan)[rows], offsets[which][rows]


@dataclass(frozen=True)
class Times:
    """`shown` is what a clock on the wall showed, which stays the same whichever zone a file is taken to be in."""

    utc: np.ndarray
    shown: np.ndarray
    believable: np.ndarray
    without_zone: int
    notes: list[str]


def _offsets(zone: tzinfo, seconds: np.ndarray, local: bool, fold: int = 0) -> np.ndarray:
    quarters, which = np.unique(seconds // 900, return_inverse=True)
    moments = (datetime.fromtimestamp(900 * one, UTC) for one in quarters.tolist())
    found = (one.replace(tzinfo=zone, fold=fold) if local else one.astimezone(zone) for one in moments)
    return np.array([(one.utcoffset() or timedelta()).total_seconds() for one in found])[which]


def _midnights(path: Path, log: Log, order: Order | None) -> np.ndarray:
    """A line with no possible date is dropped, so that one slip does not cost a whole file."""
    texts, _ = _each(log.columns["date"])
    possible = []
    for text in texts:
        for one in ("dmy", "mdy", "ymd"):
            try:
                possible += [*read_dates({text: ""}, one)]
                break
            except RinglessError:
                continue
    bad = sorted(set(texts) - set(possible))
    log.drop(
        pc.is_in(log.columns["date"], pa.array(bad, pa.string())),
        f"reads have no date, such as {bad and bad[0][:40]!r}",
    )
    texts, which = _each(log.columns["date"])
    dates = read_dates(dict.fromkeys(texts, str(path)), order)
    return np.array([dates[text].replace(tzinfo=UTC).timestamp() for text in texts], float)[which]


def times_of(path: Path, log: Log, zone: tzinfo, study_zone: tzinfo, order: Order | None) -> Times:
    log.columns["midnight"] = pa.array(_midnights(path, log, order))
    midnight, (clock, stated) = log.columns["midnight"].to_numpy(), clock_seconds(log.columns["clock"])
    # A spreadsheet's day number brings its own time.
    log.drop(pa.array(timeless := ~(clock < _DAY + 1) & (midnight % _DAY == 0)), "reads have no time of day")
    clock, stated = clock[~timeless], stated[~timeless]
    wall, bare, notes = log.columns["midnight"].to_numpy() + np.nan_to_num(clock), np.isnan(stated), []
    first, second = (_offsets(zone, wall, True, fold) for fold in (0, 1))
    if (missing := bare & (second > first)).any():
        raise RinglessError(
            f"{path} has reads at {datetime.fromtimestamp(wall[missing][0], UTC):%F %R}, an hour that {zone} "
            "skipped for summer time. So its logger keeps one offset all year: give that with --offset."
        )
    offsets, twice = first.copy(), np.flatnonzero(bare & (second < first))
    for night in np.unique(wall[twice] // _DAY):
        rows = twice[wall[twice] // _DAY == night]
        (back,) = np.nonzero(np.diff(wall[rows]) < 0)
        if len(back) == 1:
            offsets[rows[back[0] + 1 :]] = second[rows[0]]
        else:
            notes.append(
                f"{len(rows)} reads fall in the hour that came twice when summer time ended, and were put in the first."
            )
    utc = wall - np.where(bare, offsets, stated)
    day = (wall // _DAY).astype("datetime64[D]")
    # An unset clock starts on 1 January of some year long past.
    past = utc[utc < time.time() + _DAY]
    unset = (day == day.astype("datetime64[Y]")) & (utc < past.max(initial=0) - 366 * _DAY)
    shown = wall if bare.all() else np.where(bare, wall, utc + _offsets(study_zone, utc, False))
    return Times(utc, shown, ~unset & (utc < time.time() + _DAY), int(bare.sum()), notes)
