"""What every kind of label table comes to: calls with a start, an end and a kind."""

from collections import defaultdict
from typing import NamedTuple

from ringless_server.db.schema import NOISE
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import is_blank, kind_name

type Marks = set[tuple[float, float, str | None]]
"""Starts, ends and kinds. A set, since Raven lists a selection once for each view."""

_KIND_COLUMNS = (
    *("kind", "sex", "call_type", "annotation", "label", "class", "type"),
    *("species", "common_name", "species_code", "scientific_name", "tag", "tags"),
)


class Selection(NamedTuple):
    """`file` is the recording, where the table names it. `place` is where the row stands, for a message."""

    start: float
    end: float
    columns: dict[str, str]
    place: str
    file: str | None = None


def kind_column(selections: list[Selection]) -> str | None:
    """The fullest column that tells kinds apart, or else the first that says anything."""
    filled = {
        name: texts
        for name in _KIND_COLUMNS
        if (texts := [row.columns[name].casefold() for row in selections if not is_blank(row.columns.get(name, ""))])
    }
    varied = [name for name, texts in filled.items() if len(set(texts)) > 1]
    return max(varied, key=lambda name: len(filled[name]), default=next(iter(filled), None))


def marks_of(selections: list[Selection]) -> dict[str | None, Marks]:
    column, marks = kind_column(selections), defaultdict[str | None, Marks](set)
    for start, end, columns, place, file in selections:
        if not 0 <= start < end < float("inf"):
            raise RinglessError(f"{place}: a call must end after it starts. Mark each call from its start to its end.")
        kind = kind_name(columns.get(column, "") if column else "", place)
        marks[file].add((start, end, NOISE if kind == "nocall" else kind))  # BirdNET's word for nothing heard.
    return marks or {None: set()}
