"""CSV as people save it, and CSV that a spreadsheet opens as text."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

MAX_TEXT_BYTES = 500_000_000
TITLE_LINES = 30
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


def read_text(path: Path, errors: str = "strict") -> str:
    if not path.is_file():
        raise RinglessError(f"{path} does not exist")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise RinglessError(f"{path} is larger than {MAX_TEXT_BYTES // 10**6} MB. Split it.")
    try:
        return path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        raise RinglessError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None


def read_table(path: Path, needed: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line number, keyed by column name in lower case with underscores.

    The header is the first line that has the needed columns, under any usual separator.
    """
    return _read_table(path, read_text(path), lambda header: set(needed) <= set(header), ", ".join(needed))


def find_header(path: Path, lines: list[str], fits: Callable[[list[str]], bool]) -> tuple[int, str, list[str]] | None:
    """How many lines stand above it, its separator, and its names."""
    with _as_csv(path):
        for (above, line), separator in product(enumerate(lines[:TITLE_LINES]), _SEPARATORS):
            if fits(header := _header(line, separator)):
                return above, separator, header
    return None


def _read_table(
    path: Path, text: str, fits: Callable[[list[str]], bool], needed: str
) -> list[tuple[int, dict[str, str]]]:
    if (found := find_header(path, lines := text.split("\n"), fits)) is None:
        raise RinglessError(f"{path} has no header with the columns {needed}")
    above, separator, header = found
    with _as_csv(path):
        return _rows(path, header, lines[above + 1 :], separator, above + 1)


def column_for(others: Sequence[str], header: Collection[str]) -> str | None:
    return next((one for one in others if one in header), None)


def read_aliased(
    path: Path, text: str, columns: dict[str, tuple[str, ...]], enough: Callable[[set[str]], bool], needed: str
) -> list[tuple[int, dict[str, str]]]:
    """Each of the `columns` goes by several names, and is empty where the table lacks it."""
    rows = _read_table(
        path, text, lambda header: enough({name for name in columns if column_for(columns[name], header)}), needed
    )
    return [
        (line, {name: row.get(column_for(others, row) or "\0", "") for name, others in columns.items()})
        for line, row in rows
    ]


def read_table_of_numbers(path: Path) -> list[tuple[int, dict[str, str]]]:
    """As `read_table`, where the columns' names are not known.

    The header is the first of the lines that name the most columns and have numbers under them.
    """
    lines = read_text(path).split("\n")
    filled = [number for number, line in enumerate(lines[: 2 * TITLE_LINES]) if line.strip(_SEPARATORS + ' "\r')]
    found = []
    with _as_csv(path):
        for (above, below), separator in product(pairwise(filled), _SEPARATORS):
            header, cells = _header(lines[above], separator), _cells(lines[below], separator)
            names = [name for name in header if name and not is_number(name)]
            if names and any(map(is_number, cells)):
                found.append((-len(names), above, separator, header))
        if not found:
            raise RinglessError(f"{path} has no column of numbers under a header")
        _, above, separator, header = min(found)
        if any(is_number(name) and not name.isdigit() for name in header):
            raise RinglessError(f"{path}, line {above + 1}: the columns need names above them")
        return _rows(path, header, lines[above + 1 :], separator, above + 1)


@contextmanager
def _as_csv(path: Path) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise RinglessError(f"{path} is not valid CSV: {error}") from None


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _header(line: str, separator: str) -> list[str]:
    return [cell if is_number(cell) else re.sub(r"[\s_-]+", "_", cell.lower()) for cell in _cells(line, separator)]


def _rows(
    path: Path, header: list[str], lines: list[str], separator: str, above: int
) -> list[tuple[int, dict[str, str]]]:
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise RinglessError(f"{path} has two columns called {twice}")
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise RinglessError(f"{path}, line {above + reader.line_num}: more values than the header has columns")
        if any(cells) and [cell.lower() for cell in cells] != header:
            rows.append((above + reader.line_num, dict(zip(header, cells + [""] * len(header), strict=False))))
    return rows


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
    with durable.drafting(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape", newline="")
        writer = csv.writer(text)
        writer.writerow(map(as_cell, header))
        for row in rows:
            writer.writerow(map(as_cell, row))
            count += 1
        text.detach()
    return count
