"""Raven's selection tables, and BirdNET-Analyzer's results, which differ from them only in their headings."""

import re
from pathlib import Path, PureWindowsPath

from ringless_server.imports.selections.marks import Selection
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import TableOptions, read_number, read_table

_OFFSET = "file_offset_(s)"


def read(path: Path, text: str, options: TableOptions) -> list[Selection] | None:
    if is_raven := bool(re.search(r"begin[ _-]time", text[:10_000], re.IGNORECASE)):
        bounds = "begin_time_(s)", "end_time_(s)"
    elif re.search(r"start[ _]\(s\)", text[:10_000], re.IGNORECASE):
        bounds = "start_(s)", "end_(s)"
    else:
        return None
    rows = read_table(path, bounds, options)
    names = (row.get("begin_file") or row.get("begin_path") or row.get("file", "") for _, row in rows)
    files, selections = [PureWindowsPath(name).name or None for name in names], []
    several = len(set(files)) > 1
    for (line, row), file in zip(rows, files, strict=True):
        place = f"{path}, line {line}"
        start, end = (read_number(row[bound], place) for bound in bounds)
        if row.get(_OFFSET):
            offset = read_number(row[_OFFSET], place)
            start, end = offset, offset + end - start
        elif several and is_raven:
            raise RinglessError(f"{path} covers several files. In Raven, add the measurement File Offset.")
        selections.append(Selection(start, end, row, place, file))
    return selections
