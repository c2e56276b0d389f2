"""From the dates and clock times in a log to UTC, holding apart those of a clock that was not set."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import numpy as np

from ringless_server.imports.reads.clock_options import ClockCorrection
from ringless_server.imports.reads.spool import DAY
from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import ORDERS, Order, read_date, read_dates

YEAR = 366 * DAY
_STARTING_YEARS = (1970, 1980, 2000, 2001)
"""Clock chips and file systems count from these when they have lost the time."""


@dataclass(frozen=True)
class Times:
    """For each of some rows. `twice` marks those in the hour that came twice, which their order could not place."""

    utc: np.ndarray
    held_apart: np.ndarray
    corrected: np.ndarray
    twice: np.ndarray


def _date_of(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def midnights_by_order(texts: list[str]) -> dict[Order, np.ndarray]:
    """Of each date under each order of day and month, or NaN where it is no date."""

    def midnight(text: str, order: Order) -> float:
        date = read_date(text, order, unset_clocks=True)
        only_a_date = date and date.tzinfo is None and date.time() == date.min.time()
        return date.replace(tzinfo=UTC).timestamp() if date and only_a_date else np.nan

    return {order: np.array([midnight(text, order) for text in texts], float) for order in ORDERS}


def dates_in_some_order(midnights: dict[Order, np.ndarray]) -> np.ndarray:
    return np.logical_or.reduce([~np.isnan(reading) for reading in midnights.values()])


def choose_order(path: Path, texts: list[str], midnights: dict[Order, np.ndarray], given: Order | None) -> Order:
    """Text that is a date in no order is passed over, so that one slip does not cost a whole file."""
    possible = dates_in_some_order(midnights)
    read_dates({text: str(path) for text, fits in zip(texts, possible, strict=True) if fits}, given, unset_clocks=True)
    return given or next(order for order in ORDERS if not np.isnan(midnights[order][possible]).any())


def unset_dates(midnights: np.ndarray, jumps_back: np.ndarray, study_start: float) -> np.ndarray:
    """Marks the dates that a clock showed after it had lost the time. `jumps_back` are those to which the log jumped.

    Dates that are over a year apart are of different settings of the clock. A setting is not believed if it starts
    early in a year from which clocks count. Nor is one that is older than the log's latest, and either starts on
    1 January or was written after a later one. Nor is one that starts on 1 January and ends years before the study's
    first read, at `study_start`.
    """
    days = np.unique(midnights[midnights < time.time() + DAY])
    settings, unset = np.split(days, np.flatnonzero(np.diff(days) > YEAR) + 1) if len(days) else [], []
    for setting in settings:
        start = _date_of(setting[0])
        from_zero = start.year in _STARTING_YEARS and start.month <= 2 and setting[-1] - setting[0] < 2 * YEAR
        new_year = (start.month, start.day) == (1, 1)
        superseded = setting is not settings[-1] and (new_year or np.isin(setting, jumps_back).any())
        if from_zero or superseded or (new_year and setting[-1] < study_start - 3 * YEAR):
            unset += setting.tolist()
    return np.isin(midnights, unset) | (midnights >= time.time() + 2 * DAY)


def _offsets(zone: tzinfo, wall: np.ndarray, fold: int) -> np.ndarray:
    """Only on a day that ends with another offset than it began with is each quarter of an hour looked up."""

    def at(seconds: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(seconds, return_inverse=True)
        moments = (_date_of(second).replace(tzinfo=zone, fold=fold) for second in distinct.tolist())
        return np.array([(moment.utcoffset() or timedelta()).total_seconds() for moment in moments])[which]

    days, which = np.unique(wall // DAY * DAY, return_inverse=True)
    offsets, changing = at(days)[which], (at(days) != at(days + DAY))[which]
    offsets[changing] = at(wall[changing] // 900 * 900)
    return offsets


@dataclass(frozen=True)
class LogClock:
    """How one log's clock is read. `midnights` and `unset` are for each of its dates."""

    path: Path
    zone: tzinfo
    midnights: np.ndarray
    unset: np.ndarray
    correction: ClockCorrection | None

    def _to_correct(self, unset: np.ndarray) -> np.ndarray:
        """A correction of years is for the reads of an unset clock, if the log has any. One of 0 vouches for all."""
        if self.correction is None or self.correction.seconds == 0:
            return np.full(len(unset), self.correction is not None)
        return unset if self.unset.any() and abs(self.correction.seconds) > YEAR else ~unset

    def times(self, rows: np.ndarray) -> Times:
        """For one station's rows, of whole days, in the log's order."""
        wall, unset = self.midnights[rows["date"]] + rows["clock"], self.unset[rows["date"]]
        corrected, bare = self._to_correct(unset), np.isnan(rows["offset"])
        correction = self.correction or ClockCorrection(0)
        local, held_apart = wall + corrected * correction.seconds, unset & ~corrected
        if corrected.any() and not YEAR < local[corrected].min() <= local[corrected].max() < time.time() + 2 * DAY:
            raise RinglessError(f"--clock-offset would put reads of {self.path} in the future, or before 1971")
        if correction.seconds and (np.diff(wall[unset & corrected]) < -3600).any():
            raise RinglessError(
                f"the clock of {self.path} was reset more than once, so one --clock-offset cannot fit. "
                "Split the file where its times go back."
            )
        stated = np.where(bare, np.nan, rows["offset"])
        if correction.zone:
            stated[bare & corrected] = (correction.zone.utcoffset(None) or timedelta()).total_seconds()
        offsets, twice = self._zone_offsets(local, np.isnan(stated) & ~held_apart)
        utc = local - np.where(np.isnan(stated), offsets, stated)
        return Times(utc, held_apart | (utc > time.time() + DAY), corrected, twice)

    def _zone_offsets(self, local: np.ndarray, checked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = (_offsets(self.zone, local, fold) for fold in (0, 1))
        if (missing := checked & (second > first)).any():
            raise RinglessError(
                f"{self.path} has reads at {_date_of(local[missing][0]):%F %R}, an hour that {self.zone} "
                "skipped for summer time. So its logger keeps one offset all year: give that with --offset."
            )
        twice = checked & (second < first)
        for night in np.unique(local[twice] // DAY):
            rows = np.flatnonzero(twice & (local // DAY == night))
            (back,) = np.nonzero(np.diff(local[rows]) < 0)
            if len(back) == 1:
                first[rows[back[0] + 1 :]], twice[rows] = second[rows[0]], False
        return first, twice
