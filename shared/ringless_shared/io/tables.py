"""CSV as people save it, and CSV that a spreadsheet opens as text."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io import results
from ringless_shared.io.text import UTF_8, read_text

TITLE_LINES = 30
SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")

type Rows = list[tuple[int, dict[str, str]]]
"""Each row with its line number."""

type Aliases = Mapping[str, Sequence[str]]
"""The headings that each column may have, the best first."""


@dataclass(frozen=True)
class TableOptions:
    """What a user says about a file. `columns` gives the heading of each column that the user has named."""

    encoding: str = UTF_8
    columns: Mapping[str, str] = field(default_factory=dict)


AS_USUAL = TableOptions()


@dataclass(frozen=True)
class Header:
    """`names` are in lower case with underscores. `above` counts the lines before the header."""

    above: int
    separator: str
    names: list[str]

    def places(self, aliases: Aliases) -> dict[str, int]:
        """Where each column stands that the table has. Spaces and punctuation make no difference to a heading."""
        keys = [_squeezed(name) for name in self.names]
        found = {
            column: next((keys.index(key) for key in map(_squeezed, (column, *headings)) if key in keys), None)
            for column, headings in aliases.items()
        }
        return {column: place for column, place in found.items() if place is not None}

    def unused(self, places: Collection[int]) -> list[str]:
        return [name for place, name in enumerate(self.names) if name and place not in places]

    def check(self, path: Path) -> None:
        for name, count in Counter(self.names).items():
            if name and count > 1:
                raise RinglessError(f"{path} has two columns called {name}")


@dataclass(frozen=True)
class AliasedTable:
    """Rows have every column that was asked for, empty where the table lacks it. `found` has the others' headings."""

    rows: Rows
    found: dict[str, str]
    unused: list[str]


def read_table(path: Path, needed: Collection[str], options: TableOptions = AS_USUAL) -> Rows:
    """Keyed by column name in lower case with underscores.

    The header is the first line that has the needed columns, under any usual separator.
    """
    lines = read_text(path, options.encoding).split("\n")
    header = _header_of(path, lines, lambda header: set(needed) <= set(header.names), ", ".join(needed), options)
    return [(line, dict(zip(header.names, cells, strict=True))) for line, cells in _body(path, header, lines)]


def read_aliased(
    path: Path,
    text: str,
    aliases: Aliases,
    enough: Callable[[set[str]], bool],
    needed: str,
    options: TableOptions = AS_USUAL,
) -> AliasedTable:
    """For columns that go by several headings. `enough` says whether some columns make a header."""
    check_named_columns(options, aliases)
    lines = text.split("\n")
    header = _header_of(path, lines, lambda header: enough(set(header.places(aliases))), needed, options)
    places, empty = header.places(aliases), dict.fromkeys(aliases, "")
    rows = [
        (line, empty | {column: cells[place] for column, place in places.items()})
        for line, cells in _body(path, header, lines)
    ]
    return AliasedTable(
        rows, {column: header.names[place] for column, place in places.items()}, header.unused(places.values())
    )


def read_table_of_numbers(path: Path) -> Rows:
    """As `read_table`, where the columns' names are not known.

    The header is the first of the lines that name the most columns and have numbers under them.
    """
    lines = read_text(path).split("\n")
    filled = [number for number, line in enumerate(lines[: 2 * TITLE_LINES]) if line.strip(SEPARATORS + ' "\r')]
    found = []
    with _as_csv(path):
        for (above, below), separator in product(pairwise(filled), SEPARATORS):
            names = [_heading(cell) for cell in _cells(lines[above], separator)]
            words = [name for name in names if name and not is_number(name)]
            if words and any(map(is_number, _cells(lines[below], separator))):
                found.append((-len(words), above, separator, names))
    if not found:
        raise RinglessError(f"{path} has no column of numbers under a header")
    header = Header(*min(found)[1:])
    if any(is_number(name) and not name.isdigit() for name in header.names):
        raise RinglessError(f"{path}, line {header.above + 1}: the columns need names above them")
    header = _with_row_names(header, lines)
    return [(line, dict(zip(header.names, cells, strict=True))) for line, cells in _body(path, header, lines)]


def check_named_columns(options: TableOptions, columns: Collection[str]) -> None:
    if unknown := sorted(set(options.columns) - set(columns)):
        raise RinglessError(f"--column {unknown[0]} is not a column that this import takes: {', '.join(columns)}")


def find_header(
    path: Path,
    lines: list[str],
    fits: Callable[[Header], bool],
    options: TableOptions = AS_USUAL,
    separators: str = SEPARATORS,
) -> Header | None:
    """The first line that fits, and has every heading that the user named. Those get their columns' own names."""
    named = {_squeezed(heading): column for column, heading in options.columns.items()}
    displaced = set(map(_squeezed, options.columns))
    with _as_csv(path):
        for (above, line), separator in product(enumerate(lines[:TITLE_LINES]), separators):
            names = [_heading(cell) for cell in _cells(line, separator)]
            keys = [_squeezed(name) for name in names]
            names = [
                named.get(key) or (f"{name} (the file's own)" if key in displaced else name)
                for name, key in zip(names, keys, strict=True)
            ]
            if set(named) <= set(keys) and fits(header := Header(above, separator, names)):
                return _with_row_names(header, lines)
    return None


def no_header_error(path: Path, needed: str, options: TableOptions) -> RinglessError:
    if options.columns:
        return RinglessError(
            f"{path} has no header with both {', '.join(options.columns.values())} and the rest of the columns {needed}"
        )
    return RinglessError(
        f"{path} has no header with the columns {needed}. In an import, --column NAME=HEADING says which is which."
    )


def split_rows(path: Path, header: Header, lines: list[str], first_line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, with the header's number of cells unless they hold more values than that."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=header.separator, skipinitialspace=True)
    width, start = len(header.names), 0
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                _check_quotes(header, lines[start : reader.line_num])
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield first_line + start, cells if any(cells[width:]) else (cells + [""] * width)[:width]
            start = reader.line_num
    except csv.Error:
        raise RinglessError(
            f'{path}, line {first_line + start}: a quote (") is opened and not closed, or a cell is far too long'
        ) from None


def _check_quotes(header: Header, lines: list[str]) -> None:
    """A cell may have line breaks, but one that runs over whole rows began with a stray quote."""
    if sum(line.count(header.separator) >= max(1, len(header.names) - 1) for line in lines) > 1:
        raise csv.Error
    list(csv.reader((line + "\n" for line in lines), delimiter=header.separator, skipinitialspace=True, strict=True))


def _header_of(
    path: Path, lines: list[str], fits: Callable[[Header], bool], needed: str, options: TableOptions
) -> Header:
    # R's write.table separates by spaces. They are tried last, since a title has them too.
    header = find_header(path, lines, fits, options) or find_header(path, lines, fits, options, " ")
    if header is None:
        raise no_header_error(path, needed, options)
    return header


def _with_row_names(header: Header, lines: list[str]) -> Header:
    """R's write.table starts each row with its name, and gives that column no heading."""
    rows = [_cells(line[:10_000], header.separator) for line in lines[header.above + 1 :][:TITLE_LINES] if line.strip()]
    if not rows or any(len(row) != len(header.names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return header
    firsts = {row[0] for row in rows}
    numbered = all(first.isdigit() and len(first) < 7 for first in firsts)
    if len(firsts) == len(rows) and (numbered or lines[header.above].startswith('"')):
        return Header(header.above, header.separator, ["", *header.names])
    return header


def _body(path: Path, header: Header, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    header.check(path)
    headings = [cell.lower() for cell in _cells(lines[header.above], header.separator)]
    for line, cells in split_rows(path, header, lines[header.above + 1 :], header.above + 2):
        if len(cells) > len(header.names):
            raise RinglessError(f"{path}, line {line}: more values than the header has columns")
        # Files that were joined together repeat their header.
        if [cell.lower() for cell in cells[: len(headings)]] != headings:
            yield line, cells


@contextmanager
def _as_csv(path: Path) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise RinglessError(f"{path} is not valid CSV: {error}") from None


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _heading(cell: str) -> str:
    return cell if is_number(cell) else re.sub(r"[\s_-]+", "_", cell.lower())


@lru_cache(4096)
def _squeezed(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).lower())


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def read_number(text: str, place: str) -> float:
    """With a point or a comma for decimals."""
    if not is_number(text) or not math.isfinite(number := float(text.replace(",", ".").replace("−", "-"))):
        raise RinglessError(f"{place}: {text!r} is not a number. Write it as 1234.5.")
    return number


def as_cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    # A spreadsheet would run these as formulas.
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Stream rows to a file, which replaces an older one only once complete. Returns their number."""
    count = 0
    with results.writing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape", newline="")
        writer = csv.writer(text)
        writer.writerow(map(as_cell, header))
        for row in rows:
            writer.writerow(map(as_cell, row))
            count += 1
        text.detach()
    return count
