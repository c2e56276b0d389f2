"""Audacity's label tracks."""

import re
from pathlib import Path

from ringless_server.imports.selections.marks import Selection
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import TableOptions, read_number

_LABEL = re.compile(r"\s*(\d[\d.,eE+-]*)[\t;]\s*(\d[\d.,eE+-]*)\s*(?:[\t;](.*?)(?:\t[01][.,]\d+)?)?")
"""BirdNET adds its confidence after the text."""


def read(path: Path, text: str, _: TableOptions) -> list[Selection] | None:
    # A spreadsheet may have saved it with quotes or commas.
    text = text.replace('"', "") if re.search("[\t;]", text) else text.replace('"', "").replace(",", "\t")
    # Audacity puts a label's frequencies on a line of their own, after a backslash.
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip() and line[0] != "\\"]
    if not any(_LABEL.fullmatch(line) for _, line in lines):
        return None
    selections = []
    for number, line in lines:
        place = f"{path}, line {number}"
        if not (match := _LABEL.fullmatch(line)):
            raise RinglessError(f"{place}: an Audacity label is a start, an end and a kind, with tabs between them")
        start, end = read_number(match[1], place), read_number(match[2], place)
        selections.append(Selection(start, end, {"label": match[3] or ""}, place))
    return selections
