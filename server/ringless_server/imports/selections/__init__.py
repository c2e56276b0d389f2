"""Tables that mark the calls in a recording. Each format's `read` gives None for a text that is not of its kind."""

from pathlib import Path

from ringless_server.imports.selections import audacity, avianz, raven
from ringless_server.imports.selections.marks import Marks, kind_column, marks_of
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import AS_USUAL, TableOptions
from ringless_shared.io.text import read_text

TABLES = frozenset({".txt", ".tsv", ".csv", ".data"})


def read_selections(
    path: Path, options: TableOptions = AS_USUAL, columns: set[str] | None = None
) -> dict[str | None, Marks]:
    """By the sound file that the table names, or None. A text that is no such table gives nothing.

    The column that gave the kinds is added to `columns`.
    """
    if not (text := read_text(path, options.encoding)).strip():
        raise RinglessError(f"{path} is empty. Export it again, or put a recording with no calls in a folder noise.")
    for layout in (avianz, raven, audacity):
        if (selections := layout.read(path, text, options)) is not None:
            if columns is not None and (column := kind_column(selections)):
                columns.add(column)
            return marks_of(selections)
    return {}
