"""RFID loggers' files, as columns of text. Arrow does the work on each line, so a million take about a second."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import TITLE_LINES, column_for, find_header, read_text

LOGS = frozenset({".txt", ".csv", ".tsv", ".log", ".dat"})

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_LONGEST_DATE = 60
_PARTS = {
    " ": r'["\s,;|]+',
    "WHEN": rf'(?P<date>\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}})["\s,;|T]+(?P<clock>{CLOCK})',
    "SPAN": r"(?P<duration>\d+:\d\d:\d\d(?:\.\d+)?)",
    "CODE": r"\*?(?P<tag>[\w.+]{2,})",
}
_LINES = {
    "a feeder logger": "CODE WHEN",
    "a Priority1 logger": r"(?P<date>\d{6})(?P<clock>\d{6}) (?P<reader>[A-Z]) CODE",
    "Biomark": r"\*?TAG: (?P<station>\w+) (?:(?P<reader>\w\w) )?WHEN CODE",
    "Biomark, handheld": r"WHEN (?P<station>\w+) TAG CODE",
    "Oregon RFID, old": r"D WHEN SPAN (?P<type>\w+) CODE(?: (?P<reader>A\d))?",
    "Oregon RFID": r"[SI] WHEN [A-Z] SPAN (?P<type>\w+) CODE",
}
_PATTERNS = {
    name: r'(?i)^["\s]*' + re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], line) + r'(?:["\s,;|]|$)'
    for name, line in _LINES.items()
}
_COLUMNS = {
    "tag": ("tag", "tag_id", "pit_tag", "pit", "rfid", "tag_code", "animal_id", "bird_id"),
    "time": ("time", "arr", "datetime", "date_time", "timestamp", "recorded_at"),
    "date": ("date", "day"),
    "station": ("station", "logger_id", "feeder_id", "logger", "scd", "site"),
    "reader": ("reader", "antenna", "ant"),
    "duration": ("dur",),
    "type": ("tty",),
    "record": ("dty",),
    "sure": ("clock_synchronised",),
    "latitude": ("lat", "latitude"),
    "longitude": ("lon", "longitude"),
    "sex": ("sex",),
    "species": ("species",),
}


@dataclass
class Log:
    """`columns` has `tag`, `date` and `clock`, and whichever others the format gives."""

    format: str
    columns: dict[str, pa.Array]
    station: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)

    def drop(self, which: pa.Array, why: str) -> None:
        if count := pc.sum(which).as_py():
            self.skipped[why] += count
            self.columns = {name: own.filter(pc.invert(which)) for name, own in self.columns.items()}


def _is_a_header(names: list[str]) -> bool:
    given = [name for name in names if name]
    return all(column_for(_COLUMNS[one], names) for one in ("tag", "time")) and given.count("type") < 2


def _from_table(path: Path, text: str, above: int, separator: str, header: list[str]) -> Log:
    body, ragged = "".join(text.split("\n", above + 1)[above + 1 :]), list[str]()
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise RinglessError(f"{path} has two columns called {twice}")
    places = {
        name: str(header.index(found)) for name, others in _COLUMNS.items() if (found := column_for(others, header))
    }
    numbers = [str(number) for number in range(len(header))]

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row.text)
        return "skip"

    def read(text: str) -> pa.Table:
        return pyarrow.csv.read_csv(
            io.BytesIO(text.encode() + b"\n"),
            pyarrow.csv.ReadOptions(column_names=numbers, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbers, pa.string()), include_columns=list(places.values())
            ),
        )

    try:
        table = read(body)
        if ragged:
            # Programs leave empty cells off the end of a row, or add some.
            evened, rows, ragged = io.StringIO(), csv.reader(io.StringIO(body), delimiter=separator), []
            csv.writer(evened, delimiter=separator).writerows(
                row if any(cell.strip() for cell in row[len(header) :]) else (row + [""] * len(header))[: len(header)]
                for row in rows
            )
            table = read(evened.getvalue())
    except (pa.ArrowInvalid, csv.Error) as error:
        raise RinglessError(f"{path} is not valid CSV: {error}") from None
    log = Log(
        "Oregon RFID" if "arr" in header else "a table",
        {name: pc.utf8_trim(table[place].combine_chunks(), ' \t"\xa0') for name, place in places.items()},
    )
    log.skipped["rows have more values than the header has columns"] += len(ragged)
    if "record" in log.columns:
        log.drop(
            pc.invert(pc.is_in(pc.utf8_upper(log.columns["record"]), pa.array(["S", "I"]))), "lines are events or notes"
        )
    log.drop(pc.equal(pc.utf8_lower(log.columns["time"]), header[int(places["time"])]), "")
    log.drop(pc.and_(pc.equal(log.columns["tag"], ""), pc.equal(log.columns["time"], "")), "")
    when = log.columns["time"]
    if "date" in log.columns:
        when = pc.if_else(
            pc.match_substring_regex(when, rf"(?i)^{CLOCK}$"),
            pc.binary_join_element_wise(log.columns["date"], when, " "),
            when,
        )
    log.columns["date"], log.columns["clock"] = _date_and_clock(when)
    return log


def _date_and_clock(when: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Dates have few lengths, and cutting at each is far quicker than a pattern with groups."""
    dates = clocks = pc.replace_substring_regex(when, rf"(?i)[\sT,_]+{CLOCK}$", "")
    lengths = pc.min_element_wise(pc.utf8_length(dates), _LONGEST_DATE)
    for length in pc.unique(lengths).to_pylist():
        clocks = pc.if_else(pc.equal(lengths, length), pc.utf8_slice_codeunits(when, length), clocks)
    return dates, pc.utf8_ltrim(clocks, " \t\r\nTt,_")


def _from_lines(text: str) -> Log | None:
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values.cast(pa.string())
    lines = lines.filter(pc.match_substring_regex(lines, r"\w"))
    for some in (lines[:: 1 + len(lines) // 2000], lines):
        counts = {
            name: pc.sum(pc.match_substring_regex(some, pattern)).as_py() or 0 for name, pattern in _PATTERNS.items()
        }
        if counts[format := max(counts, key=counts.__getitem__)]:
            parts = pc.extract_regex(lines, _PATTERNS[format])
            others, parts = lines.filter(pc.is_null(parts)), parts.drop_null()
            log = Log(format, {one.name: parts.field(one.name) for one in parts.type})
            others = others.filter(pc.invert(pc.match_substring_regex(others, r"(?i)^\W*\w+DATA\W*$")))
            if len(others):
                log.skipped[f"lines are events or notes, or are damaged, such as {others[0].as_py()[:60]!r}"] = len(
                    others
                )
            if format == "a Priority1 logger":
                log.columns["date"] = pc.replace_substring_regex(log.columns["date"], r"(..)(..)(..)", r"20\1-\2-\3")
                log.columns["clock"] = pc.replace_substring_regex(log.columns["clock"], r"(..)(..)(..)", r"\1:\2:\3")
            return log
    return None


def read_log(path: Path) -> Log:
    """A logger that loses power may leave any bytes in its file."""
    text = read_text(path, errors="replace")
    if text.count("\0", 0, 200) > 50 and text[:1] != "\0":
        raise RinglessError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    text = text.replace("\0", "")
    top = text[:100_000].split("\n")[:TITLE_LINES]
    header = find_header(path, top, _is_a_header)
    log = _from_table(path, text, *header) if header else _from_lines(text)
    named = re.search(r"(?im)^\W*(\w+?)DATA\W*$|\bSite: *(\w+)", "\n".join(top))
    if log is None:
        raise RinglessError(
            f"{path} holds no reads"
            + (
                ""
                if re.search(r"(?im)^\W*\w+(DATA|NOTE)\W*$", top[0])
                else ", or none in a format that is known. A table needs the columns tag and time"
            )
        )
    named = named or re.match(r"(?i)(.+?)(?:DATA|_?RFIDLOG)", path.stem)
    log.station = next(filter(None, named.groups())) if named else None
    return log
