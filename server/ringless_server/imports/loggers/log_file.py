"""Telling which format a log has, and reading it a block at a time, so that its size costs no memory."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import TextIO

from ringless_server.imports.loggers import (
    biomark,
    dorset,
    etag,
    feeder,
    nest_counter,
    oregon,
    priority1,
    smart_nest_box,
    table,
)
from ringless_server.imports.loggers.formats import Block, LineFormat, LogFormat, TableFormat
from ringless_server.imports.loggers.lines import further_values, likeliest_format, read_lines, split_lines
from ringless_server.imports.workbooks import WORKBOOKS, table_text
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import TITLE_LINES, TableOptions, no_header_error
from ringless_shared.io.text import not_text_error, open_text

LOGS = frozenset({".txt", ".csv", ".tsv", ".log", ".dat"})
FORMATS: list[LogFormat] = [
    layout
    for make in (feeder, etag, priority1, biomark, oregon, smart_nest_box, nest_counter, dorset, table)
    for layout in make.FORMATS
]

NAME_THE_COLUMNS = (
    "Say which columns have the tag and the time, as in --column tag=HEADING --column time=HEADING, "
    "or by number if there is no header."
)
BLOCK_CHARACTERS = 4_000_000
_LONGEST_LINE = 100_000
_MOST_LINES_IN_A_CELL = 50


class NoReads(RinglessError):
    """Such files lie beside a logger's data, and need no answer from the user."""


class LogFile:
    """Its attributes are complete once `blocks` has been read to its end.

    `station` is the one that its first lines name. `further_values` are those that follow the reads of a format that
    should have none.
    """

    def __init__(self, path: Path, options: TableOptions) -> None:
        self.path, self._options = path, options
        self.format: LogFormat | None = None
        self.station: str | None = None
        self.unused_columns: list[str] = []
        self.further_values: set[str] = set()
        self.left_out = Counter[str]()

    def blocks(self) -> Iterator[Block]:
        with self._open() as file:
            texts = self._texts(file)
            first = next(texts, "")
            top = first[:_LONGEST_LINE].split("\n")[:TITLE_LINES]
            if named := re.search(r"(?im)^\W*(\w{1,50}?)DATA\W*$|\bSite: *(\w+)", "\n".join(top)):
                self.station = named[1] or named[2]
            tables = [layout for layout in FORMATS if isinstance(layout, TableFormat)]
            if found := table.find_table(self.path, top, tables, self._options):
                blocks = self._from_table(found, chain([first], texts))
            elif self._options.columns:
                raise no_header_error(self.path, "tag and time", self._options)
            else:
                blocks = self._from_lines(chain([first], texts))
            for block in blocks:
                assert self.format
                self.format.tidy(block)
                block.drop_matching("tag", "^$", "rows have no tag")
                self.left_out += block.left_out
                yield block
        if self.format is None:
            if not first.strip() or re.search(r"(?i)^\W*\w{1,50}(DATA|NOTE)\W*$", top[0]):
                raise NoReads(f"{self.path} holds no reads")
            raise NoReads(f"{self.path} holds no reads, or none in a format that is known. {NAME_THE_COLUMNS}")

    def _open(self) -> AbstractContextManager[TextIO]:
        if self.path.suffix.lower() in WORKBOOKS:
            text, other_sheets = table_text(self.path, self._options.encoding)
            self.left_out["sheets come after the first, which is the only one that is read"] += len(other_sheets)
            return io.StringIO(text)
        return open_text(self.path, self._options.encoding)

    def _texts(self, file: TextIO) -> Iterator[str]:
        """Whole lines. A logger that loses power may leave zero bytes among them."""
        while text := file.read(BLOCK_CHARACTERS):
            if re.match("(?s)\0?([^\0]\0){20}", text):
                raise not_text_error(self.path, 1, self._options.encoding)
            parts = [text, file.readline(_LONGEST_LINE)]
            while len(parts) < _MOST_LINES_IN_A_CELL and sum(part.count('"') for part in parts) % 2:
                parts.append(file.readline(_LONGEST_LINE))
            yield "".join(parts).replace("\0", "")

    def _from_table(self, found: table.LogTable, texts: Iterator[str]) -> Iterator[Block]:
        self.format, self.unused_columns = found.layout, found.header.unused(found.places.values())
        above, line = found.header.above + 1, found.header.above + 2
        for text in texts:
            body, above = "".join(text.split("\n", above)[above:]), 0
            yield found.read(body, line)
            line += body.count("\n")

    def _from_lines(self, texts: Iterator[str]) -> Iterator[Block]:
        formats, layout = [layout for layout in FORMATS if isinstance(layout, LineFormat)], None
        other_lines, example = 0, None
        for text in texts:
            others = lines = split_lines(text)
            self.format = layout = layout or likeliest_format(lines, formats)
            if layout:
                block, others = read_lines(lines, layout)
                if layout.complete and len(self.further_values) < 2:
                    self.further_values.update(further_values(lines, layout))
                yield block
            if len(others):
                other_lines, example = other_lines + len(others), example or others[0].as_py()[:60]
        if layout:
            self.left_out[f"lines are events or notes, or are damaged, such as {example!r}"] += other_lines
