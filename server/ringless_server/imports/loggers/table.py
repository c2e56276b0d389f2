"""Reads from a table: feedr's, Ringless's own exports, a logger's with a header, or one whose columns a user names."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ringless_server.imports.loggers.formats import CLOCK, Block, TableFormat
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import SEPARATORS, Aliases, Header, TableOptions, find_header, split_rows

TAG_HEADINGS = (
    *("tag_id", "pit_tag", "pit", "pit_id", "pit_code", "pit_tag_id", "rfid", "rfid_tag", "rfid_code", "tag_code"),
    *("tag_number", "tag_no", "hex_tag_id", "dec_tag_id", "transponder_code", "transponder", "animal_id", "bird_id"),
)
COLUMNS = {
    "tag": (*TAG_HEADINGS, "id"),
    "time": ("datetime", "timestamp", "recorded_at", "scan_time", "event_date_time_value", "event_date_time"),
    "utc_offset": (),
    "date": ("day", "scan_date"),
    "station": (
        *("station_id", "station_name", "logger_id", "feeder_id", "feeder", "feeder_name", "feeder_number", "logger"),
        *(
            "nest_box",
            "box",
            "box_id",
            "nest",
            "nest_id",
            "unit",
            "unit_number",
            "device",
            "device_id",
            "board",
            "location",
        ),
        *("site", "site_id", "site_code", "site_name", "event_site_code_value"),
    ),
    "site": (),
    "reader": ("antenna", "ant", "antenna_id", "antenna_number"),
    "duration": ("dur",),
    "seconds": (),
    "clock_synchronised": (),
    "latitude": ("lat",),
    "longitude": ("lon", "long"),
    "sex": (),
    "species": (),
}
FORMATS = [TableFormat(name="a table", in_order=False)]

_LONGEST_DATE = 60
_ONLY_A_CLOCK = rf"(?i)^(?:{CLOCK}|\d{{6}}|\d\d?\.\d\d\.\d\d)$"


@dataclass(frozen=True)
class LogTable:
    """`places` says where each column that is used stands."""

    path: Path
    layout: TableFormat
    header: Header
    places: dict[str, int]

    def read(self, text: str, first_line: int) -> Block:
        block = self._quickly(text) or self._row_by_row(text, first_line)
        cells = block.columns
        # A table that has only a date column may have whole times in it.
        when = "time" if "time" in cells else "date"
        heading = self.header.names[self.places[when]]
        headings = pc.match_substring_regex(
            cells[when], r"(?i)^\W*" + r"[\W_]*".join(re.findall("[a-z]", heading)) + r"\W*$"
        )
        block.drop(
            pc.or_(pc.and_(headings, bool(re.search("[a-z]", heading))), _are_empty(cells["tag"], cells[when])), None
        )
        cells = block.columns
        times = cells.pop(when)
        if "date" in cells:
            joined = pc.binary_join_element_wise(cells["date"], times, " ")
            times = pc.if_else(pc.match_substring_regex(times, _ONLY_A_CLOCK), joined, times)
        cells["date"], cells["clock"] = _dates_and_clocks(times)
        if "utc_offset" in cells:
            # An export puts an apostrophe first, or a spreadsheet would take it for a formula and drop its plus.
            block.rewrite("utc_offset", r"^'", "")
            block.rewrite("utc_offset", r"^(\d)", r"+\1")
            zoned = pc.binary_join_element_wise(cells["clock"], cells["utc_offset"], "")
            cells["clock"] = pc.if_else(
                pc.match_substring_regex(cells["clock"], "(?i)[Z+-]|UTC"), cells["clock"], zoned
            )
        return block

    def _quickly(self, text: str) -> Block | None:
        """None unless every line is one row of the header's width."""
        if self.header.separator == " ":
            return None
        numbers = [str(number) for number in range(len(self.header.names))]
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(text.encode() + b"\n\n"),
                pyarrow.csv.ReadOptions(column_names=numbers, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.header.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, pa.string()),
                    include_columns=[numbers[place] for place in set(self.places.values())],
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != text.count("\n") + 2:
            return None
        return Block({name: _trimmed(table[str(place)].combine_chunks()) for name, place in self.places.items()})

    def _row_by_row(self, text: str, first_line: int) -> Block:
        every = [cells for _, cells in split_rows(self.path, self.header, text.split("\n"), first_line)]
        rows = [cells for cells in every if len(cells) == len(self.header.names)]
        columns = {name: pa.array([row[place] for row in rows], pa.string()) for name, place in self.places.items()}
        left_out = Counter({"rows have more values than the header has columns": len(every) - len(rows)})
        return Block({name: _trimmed(column) for name, column in columns.items()}, left_out)


def find_table(path: Path, top: list[str], formats: list[TableFormat], options: TableOptions) -> LogTable | None:
    """`top` is the file's first lines."""
    if options.columns and all(heading.isdigit() for heading in options.columns.values()):
        return _by_number(path, top, formats[-1], options)
    for layout in formats:
        aliases = COLUMNS | {name: (*own, *COLUMNS.get(name, ())) for name, own in layout.columns.items()}

        def fits(header: Header, aliases: Aliases = aliases, marks: tuple[str, ...] = layout.marks) -> bool:
            found = header.places(aliases)
            marked = len(header.places(dict.fromkeys(marks, ()))) == len(marks)
            # Oregon's old header has two columns called Type, and does not fit its lines.
            return marked and "tag" in found and bool({"time", "date"} & set(found)) and header.names.count("type") < 2

        header = find_header(path, top, fits, options)
        # R's write.table separates by spaces. Unless they are quoted, its times could not be told from two columns.
        header = header or find_header(path, [line if line[:1] == '"' else "" for line in top], fits, options, " ")
        if header:
            header.check(path)
            return LogTable(path, layout, header, header.places(aliases))
    return None


def _by_number(path: Path, top: list[str], layout: TableFormat, options: TableOptions) -> LogTable:
    places = {name: int(number) - 1 for name, number in options.columns.items()}
    if "tag" not in places or not {"time", "date"} & set(places) or min(places.values()) < 0:
        raise RinglessError("number the columns from 1, and give at least --column tag=NUMBER --column time=NUMBER")
    widths = Counter(
        (separator, width)
        for line in top
        for separator in SEPARATORS + " "
        if (width := len(line.split(None if separator == " " else separator))) > max(places.values())
    )
    if not widths:
        raise RinglessError(f"{path} has no column {max(places.values()) + 1}")
    separator, width = max(
        widths, key=lambda found: (found[0] != " " and 2 * widths[found] >= widths.most_common(1)[0][1], widths[found])
    )
    return LogTable(path, layout, Header(-1, separator, [f"column {place + 1}" for place in range(width)]), places)


def _trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim(column, ' \t"\xa0')


def _are_empty(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.and_(pc.equal(first, ""), pc.equal(second, ""))


def _dates_and_clocks(times: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Dates have few lengths, and cutting at each is far quicker than a pattern with groups."""
    dates = clocks = pc.replace_substring_regex(times, rf"(?i)[\sT,_]+{CLOCK}$", "")
    lengths = pc.min_element_wise(pc.utf8_length(dates), _LONGEST_DATE)
    for length in pc.unique(lengths).to_pylist():
        clocks = pc.if_else(pc.equal(lengths, length), pc.utf8_slice_codeunits(times, length), clocks)
    clocks = pc.utf8_ltrim(clocks, " \t\r\nTt,_")
    if pc.any(odd := pc.equal(clocks, "")).as_py():
        odd_dates, odd_clocks = zip(*map(_odd_date_and_clock, times.filter(odd).to_pylist()), strict=True)
        dates = pc.replace_with_mask(dates, odd, pa.array(odd_dates))
        clocks = pc.replace_with_mask(clocks, odd, pa.array(odd_clocks))
    return dates, clocks


def _odd_date_and_clock(text: str) -> tuple[str, str]:
    """A spreadsheet's day number, Unix time, a clock with no colons, or a clock that does not come last."""
    if match := re.fullmatch(r"([3-6][0-9]{4})[.,]([0-9]{1,20})", text):
        seconds = min(round(float(f"0.{match[2]}") * 86_400), 86_399)
        return match[1], f"{datetime.fromtimestamp(seconds, UTC):%T}"
    if re.fullmatch(r"1[0-9]{9}(\.[0-9]{1,9})?", text):
        moment = datetime.fromtimestamp(float(text), UTC)
        return f"{moment:%F}", f"{moment:%T.%f}Z"
    if match := re.fullmatch(
        r"(?i)([0-9]{8}|.{6,}[ T_])[T_-]?([0-9]{1,2})[-.]?([0-9]{2})[-.]?([0-9]{2})([.,Z+-].*)?", text
    ):
        return match[1].rstrip(" Tt_"), f"{match[2]}:{match[3]}:{match[4]}{match[5] or ''}"
    if match := re.search(CLOCK, text, re.IGNORECASE | re.ASCII):
        return " ".join(text.replace(match[0], " ").split()), match[0]
    return text, ""
