"""Capture histories for MARK and RMark."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ringless_server.exports.captures import Captures
from ringless_server.exports.export_filter import ExportFilter
from ringless_server.exports.r_lines import in_r, r_text, read_csv
from ringless_shared.io import results
from ringless_shared.io.tables import as_cell, write_table


class History(NamedTuple):
    """`ch` has a 1 for each occasion on which the bird was met, and a dot where no station was watching."""

    ch: str
    individual: str
    sex: str | None
    source: str
    bundle: str


def _histories(wanted: ExportFilter, captures: Captures) -> list[History]:
    unmet = ["0" if any(days) else "." for days in zip(*captures.watched.values(), strict=True)]
    marks: dict[str, list[str]] = defaultdict(unmet.copy)
    sources, bundles = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for (bird, occasion, _), (source, bundle) in captures.met.items():
        marks[bird][occasion] = "1"
        sources[bird].add(source)
        bundles[bird].update([bundle] if bundle else [])
    return [
        History(
            "".join(own),
            bird,
            wanted.names.particulars(bird).sex,
            *(" ".join(sorted(used[bird])) for used in (sources, bundles)),
        )
        for bird, own in sorted(marks.items())
    ]


def _for_read_table(text: str | None) -> str:
    """RMark splits a line at any space, needs every cell filled, and takes /* and */ for a comment."""
    text = re.sub(r'/\*|\*/|["\\\s]+', " ", str(as_cell(text or ""))).strip()
    return "NA" if not text else text if re.fullmatch(r"[\w.-]+", text) else f'"{text}"'


def export_mark(wanted: ExportFilter, captures: Captures, path: Path, as_csv: bool = False) -> str:
    """MARK's own format for a name that ends in .inp, CSV for .csv, and otherwise RMark's tab-delimited table."""
    histories = _histories(wanted, captures)
    if path.suffix.lower() == ".inp":
        comments = (re.sub(r"[*/;\s]+", " ", f"{own.individual}, by {own.source} {own.bundle}") for own in histories)
        lines = [f"/* {comment.strip()} */ {own.ch} 1;" for comment, own in zip(comments, histories, strict=True)]
        results.write(path, "\n".join([f"/* {captures.occasions.heading} */", *lines, ""]).encode())
        line = f"RMark::convert.inp({r_text(path)})"
    elif as_csv or path.suffix.lower() == ".csv":
        write_table(path, History._fields, histories)
        line = read_csv(path, ["character", "character", "factor", "character", "character"])
    else:
        lines = ["\t".join(map(_for_read_table, row)) for row in (History._fields, *histories)]
        results.write(path, "\n".join([*lines, ""]).encode())
        line = f"RMark::import.chdata({r_text(path)})"
    return f"Wrote {len(histories)} birds' histories to {path}: {captures.remarks}\n{in_r(f'histories <- {line}')}"
