"""A log with its tags, dates and stations worked out, ready to be compared with the study and stored."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pyarrow as pa

from ringless_server.imports.loggers.log_file import NAME_THE_COLUMNS, LogFile, NoReads
from ringless_server.imports.reads.clock_options import ClockCorrection
from ringless_server.imports.reads.read_ids import line_marks
from ringless_server.imports.reads.spool import Spool
from ringless_server.imports.reads.times import (
    YEAR,
    LogClock,
    choose_order,
    dates_in_some_order,
    midnights_by_order,
    unset_dates,
)
from ringless_server.imports.run import ImportOptions
from ringless_shared.io.dates import Order
from ringless_shared.tag_spellings import read_tags

_REASONS_SHOWN = 10


@dataclass(frozen=True)
class Part:
    """One station's reads of some whole days, in the log's order. `rows` are the spool's."""

    station: str
    rows: np.ndarray
    tags: pa.DictionaryArray

    def only(self, places: np.ndarray) -> "Part":
        return Part(self.station, self.rows[places], self.tags.take(places))

    def marks(self, midnights: np.ndarray) -> pa.Array:
        """As they would be if the log's dates had these midnights. They mean nothing for a date that has none."""
        wall = np.nan_to_num(midnights[self.rows["date"]]) + self.rows["clock"]
        return line_marks(wall, self.rows["offset"].astype(float), self.tags)


class ParsedLog:
    """Reading it refuses whatever is ambiguous, before anything is stored. `folder` is for temporary files.

    `stations` starts as the texts of its station column, empty where there is none, and the caller puts in the names.
    `study_start` is the time of the study's first believed read, if it has any.
    """

    def __init__(
        self,
        path: Path,
        folder: Path,
        options: ImportOptions,
        known_tags: Collection[str],
        zone: tzinfo,
        correction: ClockCorrection | None,
        study_start: float = 0,
    ) -> None:
        self.path, self.file, self.spool = path, LogFile(path, options), Spool(path, folder)
        for block in self.file.blocks():
            self.spool.add(block)
        self.left_out = self.file.left_out + Counter({"reads have no time of day": self.spool.timeless})
        self.stations = list(self.spool.texts["station"])
        usable_tags = self._read_tags(known_tags)
        midnights = self._read_dates(options.order, usable_tags)
        unset = unset_dates(midnights, self._jumps_back(midnights), study_start)
        self.clock = LogClock(path, zone, midnights, unset, correction)
        self.spool.regroup(midnights, usable_tags)

    def _read_tags(self, known: Collection[str]) -> np.ndarray:
        """Returns a mask of the texts that are tags."""
        texts = list(self.spool.texts["tag"])
        self.tags, self.repaired, refused = read_tags(texts, known)
        if refused:
            counts = dict(zip(texts, self.spool.counts("tag").tolist(), strict=True))
            for turn, text in enumerate(sorted(refused, key=counts.__getitem__, reverse=True)):
                why = (
                    f"reads: {refused[text]}"
                    if turn < _REASONS_SHOWN
                    else "more reads have no tag that can be made out"
                )
                self.left_out[why] += counts[text]
        self._tag_codes = pa.array([self.tags.get(text, "") for text in texts], pa.string()).dictionary_encode()
        return np.array([text in self.tags for text in texts], bool)

    def _read_dates(self, order: Order | None, usable_tags: np.ndarray) -> np.ndarray:
        """Returns each date's midnight, and keeps those that another order of day and month would give."""
        texts, counts = list(self.spool.texts["date"]), self.spool.counts("date", usable_tags)
        if not counts.any():
            raise NoReads(self._nothing_usable())
        by_order = {name: np.where(counts, midnights, np.nan) for name, midnights in midnights_by_order(texts).items()}
        assert self.file.format
        fixed = self.file.format.order
        # A spreadsheet may have rewritten the dates of a logger whose own order is fixed.
        if fixed and not (np.isnan(by_order[fixed]) & dates_in_some_order(by_order)).any():
            order = order or fixed
        midnights = by_order[choose_order(self.path, texts, by_order, order)]
        if (dateless := np.isnan(midnights) & (counts > 0)).any():
            example = texts[np.argmax(dateless)][:40]
            self.left_out[f"reads have no date, such as {example!r}"] += int(counts[dateless].sum())
        if np.isnan(midnights).all():
            raise NoReads(self._nothing_usable())
        self.other_midnights = [other for other in by_order.values() if (np.nan_to_num(other - midnights) != 0).any()]
        return midnights

    def _nothing_usable(self) -> str:
        reasons = "; ".join(f"{count} {why}" for why, count in self.left_out.most_common(3))
        return f"{self.path} holds no reads that can be used" + (f" ({reasons}). {NAME_THE_COLUMNS}" if reasons else "")

    def _jumps_back(self, midnights: np.ndarray) -> np.ndarray:
        """The dates that come straight after one that is over a year later. A person's table may be in any order."""
        assert self.file.format
        found, last = list[float](), np.nan
        for rows in self.spool.as_written() if self.file.format.in_order else ():
            written = midnights.take(rows["date"])
            days = np.append(last, written.compress(written < time.time()))
            found += days[1:].compress(np.diff(days) < -YEAR).tolist()
            last = float(days[-1])
        return np.array(found)

    def parts(self) -> Iterator[Part]:
        names = pa.array(self.stations, pa.string()).dictionary_encode()
        tags = self._tag_codes
        for group in self.spool.groups():
            numbers = names.indices.to_numpy()[group["station"]]
            order = np.argsort(numbers, kind="stable")
            for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
                rows = group[places]
                own_tags = pa.DictionaryArray.from_arrays(tags.indices.to_numpy()[rows["tag"]], tags.dictionary)
                yield Part(names.dictionary[numbers[places[0]]].as_py(), rows, own_tags)
