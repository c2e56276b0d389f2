"""Raven's selection tables and Audacity's label tracks."""

import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import kind_name
from ringless_shared.io.tables import AS_USUAL, TableOptions, read_number, read_table
from ringless_shared.io.text import read_text

Marks = set[tuple[float, float, str | None]]
"""Starts, ends and kinds. A set, since Raven lists a selection once for each view."""

_BEGIN, _END, _OFFSET = "begin_time_(s)", "end_time_(s)", "file_offset_(s)"
_KIND_COLUMNS = ("kind", "sex", "call_type", "annotation", "label", "class", "type", "species", "tag", "tags")
_AUDACITY = re.compile(r"\s*(\d[\d.,eE+-]*)[\t;]\s*(\d[\d.,eE+-]*)\s*(?:[\t;](.*))?")


def _mark(start: float, end: float, kind: str, place: str) -> tuple[float, float, str | None]:
    if not 0 <= start < end:
        raise RinglessError(f"{place}: a call must end after it starts. Mark each call from its start to its end.")
    return start, end, kind_name(kind, place)


def _raven(path: Path, options: TableOptions) -> dict[str | None, Marks]:
    rows = read_table(path, [_BEGIN, _END], options)
    column = next((name for name in _KIND_COLUMNS if any(row.get(name) for _, row in rows)), "")
    files = [PureWindowsPath(row.get("begin_file") or row.get("begin_path", "")).name or None for _, row in rows]
    marks: dict[str | None, Marks] = defaultdict(set)
    for (line, row), file in zip(rows, files, strict=True):
        place = f"{path}, line {line}"
        start, end = read_number(row[_BEGIN], place), read_number(row[_END], place)
        if row.get(_OFFSET):
            offset = read_number(row[_OFFSET], place)
            start, end = offset, offset + end - start
        elif len(set(files)) > 1:
            raise RinglessError(f"{path} covers several files. In Raven, add the measurement File Offset.")
        marks[file].add(_mark(start, end, row.get(column, "") if column else "", place))
    return marks or {None: set()}


def read_selections(path: Path, options: TableOptions = AS_USUAL) -> dict[str | None, Marks]:
    """By the sound file that the table names, or None. A text that is neither kind of table gives nothing."""
    text = read_text(path, options.encoding)
    if re.search(r"begin[ _-]time", text[:10_000], re.IGNORECASE):
        return _raven(path, options)
    if not text.strip():
        raise RinglessError(f"{path} is empty. Export it again, or put a recording with no calls in a folder noise.")
    # A spreadsheet may have saved it with quotes or commas.
    text = text.replace('"', "") if re.search("[\t;]", text) else text.replace('"', "").replace(",", "\t")
    # Audacity puts a label's frequencies on a line of their own, after a backslash.
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip() and line[0] != "\\"]
    if lines and not any(_AUDACITY.fullmatch(line) for _, line in lines):
        return {}
    marks: Marks = set()
    for number, line in lines:
        place = f"{path}, line {number}"
        if not (match := _AUDACITY.fullmatch(line)):
            raise RinglessError(f"{place}: an Audacity label is a start, an end and a kind, with tabs between them")
        marks.add(_mark(read_number(match[1], place), read_number(match[2], place), match[3] or "", place))
    return {None: marks}
