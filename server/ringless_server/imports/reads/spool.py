"""A log's reads as numbers in temporary files, regrouped by date, so that millions of them fit in a little memory."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringless_server.imports.loggers.formats import Block
from ringless_server.imports.reads.clock_options import read_offset
from ringless_shared.errors import RinglessError

ROWS_AT_ONCE = 200_000
DAY = 86_400

ROW = np.dtype(
    [(name, "i4") for name in ("tag", "date", "station", "reader")]
    + [("clock", "f8"), ("offset", "f4"), ("seconds", "f8"), ("trusted", "?")]
)
"""The first four are places in `Spool.texts`. `offset` is the one from UTC that the line states, and `seconds` is
for how long the tag was read; each is NaN if there is none. `trusted` is false where the line says so of its clock."""

_MOST_TEXTS = {"tag": 250_000, "date": 50_000, "station": 10_000, "reader": 10_000}
_CLOCK = r"(?i)^(?P<h>\d{1,6}):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[AP])?M? ?(?P<zone>Z|UTC|[+-][\d:]+)?$"
_FACTS = (("tag", "sex"), ("tag", "species"), ("station", "latitude", "longitude"), ("station", "site"))


def _offset_seconds(text: str) -> float:
    """NaN where none is stated, and infinite where it is impossible."""
    if not text:
        return np.nan
    if not re.fullmatch(r"(?i)Z|UTC|[+-][01]?\d(:?[0-5]\d)?", text):
        return np.inf
    return (datetime.now(read_offset(text)).utcoffset() or timedelta()).total_seconds()


def _clock_seconds(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Since midnight, or NaN; and the offset from UTC that each states, or NaN."""
    coded = column.dictionary_encode()
    parts = pc.extract_regex(pc.replace_substring(coded.dictionary, ",", "."), _CLOCK)
    hour, minute, second = (pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy() for name in "hms")
    half = pc.utf8_upper(parts.field("half")).to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "P"))
    zones = parts.field("zone").dictionary_encode()
    offsets = np.array([_offset_seconds(text) for text in zones.dictionary.to_pylist()])[zones.indices.to_numpy()]
    valid = parts.is_valid().to_numpy(zero_copy_only=False) & (minute < 60) & (second < 61) & ~np.isinf(offsets)
    rows = coded.indices.to_numpy()
    return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)[rows], offsets[rows]


def _durations(columns: dict[str, pa.Array]) -> np.ndarray | float:
    if "duration" in columns:
        return _clock_seconds(columns["duration"])[0]
    if "seconds" in columns:
        numbers = pc.match_substring_regex(columns["seconds"], r"^\d{1,6}([.,]\d+)?$")
        texts = pc.if_else(numbers, pc.replace_substring(columns["seconds"], ",", "."), "nan")
        return texts.cast(pa.float64()).to_numpy()
    return np.nan


class Spool:
    """`texts` has each distinct tag, date, station and reader as the log spells it, with its number.

    `facts` has the distinct values of the columns that describe a bird or a station.
    """

    def __init__(self, path: Path, folder: Path) -> None:
        self._path, self._folder = path, folder
        self.texts: dict[str, dict[str, int]] = {name: {} for name in _MOST_TEXTS}
        self.facts: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
        self.timeless = 0
        (folder / "all").touch()

    def add(self, block: Block) -> None:
        if not len(block.columns["tag"]):
            return
        clock, offset = _clock_seconds(block.columns["clock"])
        timed = clock < DAY + 1
        self.timeless += int((~timed).sum())
        block.drop(pa.array(~timed), None)
        columns, rows = block.columns, np.empty(timed.sum(), ROW)
        if not len(rows):
            return
        for name in self.texts:
            rows[name] = self._numbered(name, columns.get(name, pa.array([""])))
        rows["clock"], rows["offset"], rows["seconds"] = clock[timed], offset[timed], _durations(columns)
        stated = columns.get("clock_synchronised", pa.array([""]))
        rows["trusted"] = pc.not_equal(pc.utf8_lower(stated), "false").to_numpy(zero_copy_only=False)
        with (self._folder / "all").open("ab") as file:
            rows.tofile(file)
        for names in _FACTS:
            if set(names) <= set(columns) and len(self.facts[names]) < _MOST_TEXTS["tag"]:
                distinct = pa.table({name: columns[name] for name in names}).group_by(names, use_threads=False)
                self.facts[names].update(
                    tuple(row[name] for name in names) for row in distinct.aggregate([]).to_pylist()
                )

    def _numbered(self, name: str, column: pa.Array) -> np.ndarray:
        coded, numbers = column.dictionary_encode(), self.texts[name]
        found = [numbers.setdefault(text, len(numbers)) for text in coded.dictionary.to_pylist()]
        if len(numbers) > _MOST_TEXTS[name]:
            raise RinglessError(
                f"{self._path} has more than {_MOST_TEXTS[name]:,} different values of {name}. "
                f"If another column has the {name}, give --column {name}=HEADING."
            )
        return np.array(found)[coded.indices.to_numpy()]

    def as_written(self) -> Iterator[np.ndarray]:
        with (self._folder / "all").open("rb") as file:
            while len(rows := np.fromfile(file, ROW, ROWS_AT_ONCE)):
                yield rows

    def counts(self, name: str, tags: np.ndarray | None = None) -> np.ndarray:
        """How many rows have each text of a column. `tags` is a mask of the tags whose rows count."""
        counts = np.zeros(len(self.texts[name]), np.int64)
        for rows in self.as_written():
            kept = rows if tags is None else rows.compress(tags.take(rows["tag"]))
            counts += np.bincount(kept[name], minlength=len(counts))
        return counts

    def regroup(self, midnights: np.ndarray, tags: np.ndarray) -> None:
        """Into groups of whole days. Rows go unless their date has a midnight and the mask `tags` has their tag."""
        days, day_of_date = np.unique(midnights, return_inverse=True)
        sizes = np.bincount(day_of_date, self.counts("date"), len(days))
        group_of_date = ((np.cumsum(sizes) - sizes) // ROWS_AT_ONCE).astype(int)[day_of_date]
        for rows in self.as_written():
            kept = rows.compress(tags.take(rows["tag"]) & ~np.isnan(midnights).take(rows["date"]))
            groups = group_of_date[kept["date"]]
            for group in np.unique(groups):
                with (self._folder / f"group {group:06}").open("ab") as file:
                    kept[groups == group].tofile(file)

    def groups(self) -> Iterator[np.ndarray]:
        """Earliest first. Within a group the rows are in the log's order."""
        return (np.fromfile(file, ROW) for file in sorted(self._folder.glob("group *")))
