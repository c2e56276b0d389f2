"""AviaNZ's `.data` files: a header, and for each segment its times, its frequencies and its labels."""

from pathlib import Path

from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from ringless_server.imports.selections.marks import Selection
from ringless_shared.errors import RinglessError
from ringless_shared.io.tables import TableOptions

_UNSTATED = ("Don't Know", "Not Specified", "Non-specified")


class _Label(BaseModel):
    species: str
    calltype: str | None = None


_ITEMS = TypeAdapter(list[JsonValue])
_SEGMENT = TypeAdapter(tuple[float, float, float, float, list[_Label | str] | str])


def read(path: Path, text: str, _: TableOptions) -> list[Selection] | None:
    """Older files have a list that starts with -1 for a header, and bare names for labels."""
    if path.suffix.lower() != ".data":
        return None
    try:
        items = [item for item in _ITEMS.validate_json(text) if isinstance(item, list) and item[:1] != [-1]]
        segments = [_SEGMENT.validate_python(item) for item in items]
    except ValidationError:
        raise RinglessError(f"{path} is damaged, or not AviaNZ's annotations") from None
    selections = []
    for number, (start, end, *_frequencies, labels) in enumerate(segments, 1):
        for given in [labels] if isinstance(labels, str) else labels or [""]:
            label = _Label(species=given) if isinstance(given, str) else given
            columns = {"species": label.species, "call_type": label.calltype or ""}
            columns = {name: value for name, value in columns.items() if value not in _UNSTATED}
            selections.append(Selection(start, end, columns, f"{path}, segment {number}"))
    return selections
