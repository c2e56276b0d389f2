"""A census of a table of features that were measured elsewhere."""

import re
from pathlib import Path

import numpy as np

from ringless_server.inference.census.counting import Count, Method, count_birds, placements
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import is_blank, kind_name
from ringless_shared.io.tables import is_number, read_number, read_table_of_numbers, write_table

COLUMNS = ("file", "cluster", "nearest", "confidence", "kind", "line", "note")
_NEVER_FEATURES = re.compile(r"|individual|file|kind|sex|song|site|station|recorder|cluster|id|row|index|unnamed:?_?0")
"""The empty name is the row numbers' that R and pandas write."""

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def census_of_table(path: Path, out: Path, method: Method) -> tuple[list[Count], list[str]]:
    """A row with a missing value is left unassigned. Rows keep their order, and a closing total is no call."""
    rows = read_table_of_numbers(path)
    rows = rows[:-1] if rows and _SUMMARY.fullmatch(next(iter(rows[-1][1].values()))) else rows
    filled = {name: [row[name] for _, row in rows if not is_blank(row[name])] for name in (rows[0][1] if rows else [])}
    # A column that is mostly numbers is a feature, and a stray word in it is a mistake to report.
    columns = [
        name
        for name, texts in filled.items()
        if not _NEVER_FEATURES.fullmatch(name) and 2 * sum(map(_is_amount, texts)) > len(texts)
    ]
    if not columns:
        raise RinglessError(f"{path} has no column of numbers under a header")
    whole, features, kinds = [], [], []
    for index, (line, row) in enumerate(rows):
        if not any(is_blank(row[name]) for name in columns):
            whole.append(index)
            features.append(np.array([read_number(row[name], f"{path}, line {line}") for name in columns]))
            kinds.append(kind_name(row.get("kind") or row.get("sex", ""), f"{path}, line {line}") or "")
    if not whole:
        raise RinglessError(f"every row of {path} lacks a value")
    counts = count_birds(np.array(kinds), features, method, measured=True)
    found = {whole[row]: (*answer, kinds[row]) for row, answer in placements(counts).items()}
    results = (
        (
            row.get("file") or str(path),
            *found.get(index, [None] * 4),
            line,
            None if index in found else "a value is missing",
        )
        for index, (line, row) in enumerate(rows)
    )
    write_table(out, COLUMNS, results)
    notes = [f"Used {len(columns)} features: {', '.join(columns[:8])}{', …' if len(columns) > 8 else ''}"]
    if len(whole) < len(rows):
        notes.append(f"{len(rows) - len(whole)} rows lack a value and are unassigned.")
    return counts, notes


def _is_amount(text: str) -> bool:
    """A number, or one with its thousands marked, which is refused with its line and not passed over."""
    return is_number(text) or bool(re.fullmatch(r"-?[0-9]{1,3}([., '\u00a0\u202f][0-9]{3})+([.,][0-9]+)?", text))
