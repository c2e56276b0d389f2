"""Labelled pictures and calls as users keep them: a CSV list, one folder per bird, or `TAG_DATE_TIME.jpg` names."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io.dates import Order, read_dates
from ringless_shared.io.folders import PICTURES, walk
from ringless_shared.io.media_names import read_name
from ringless_shared.io.tables import read_table
from ringless_shared.records import DUET, NOT_OURS, UNKNOWN
from ringless_shared.tags import parse_tag

_NO_LABEL = {"", UNKNOWN, "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "untagged", "unlabelled", "unlabeled"}
_KINDS = {**dict.fromkeys(("m", "males", "♂"), "male"), **dict.fromkeys(("f", "females", "♀"), "female"), "duets": DUET}
_FORMATTED_TAG = re.compile(r"([0-9]{3}(?:[ .,']?[0-9]{3}){4})(?:[.,]0{1,2})?")
_SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]+E[+-]?|E[+-])[0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    """`moment` has no zone unless its source gave one; it is midnight when not `timed`.

    `columns` holds the whole of its row, if it comes from a list.
    """

    path: Path
    individual: str | None
    moment: datetime | None
    timed: bool
    station: str | None = None
    columns: dict[str, str] = field(default_factory=dict)


def is_blank(text: str) -> bool:
    return text.strip().lower() in _NO_LABEL


def kind_name(text: str, place: str) -> str | None:
    """One spelling for a kind of call, or None where the text names none."""
    text = " ".join(text.casefold().split())
    if len(text) > 200:
        raise RinglessError(f"{place}: a kind may have 200 characters at most")
    return None if is_blank(text) else _KINDS.get(text, text)


def individual_name(text: str, place: str) -> str | None:
    """One spelling for a bird's name, or None where the text says that there is no name."""
    text = " ".join(text.split())
    if is_blank(text):
        return None
    if re.fullmatch(r"not[ _-]?ours", text, re.IGNORECASE):
        return NOT_OURS
    if _SCIENTIFIC.fullmatch(text):
        raise RinglessError(f"{place}: a spreadsheet turned a tag into {text}. Save that column as text.")
    if len(text) > 200:
        raise RinglessError(f"{place}: a name may have 200 characters at most")
    as_number = _FORMATTED_TAG.fullmatch(unicodedata.normalize("NFKC", text))
    return parse_tag(re.sub(r"\D", "", as_number[1]) if as_number else text) or text


def list_media(
    paths: Iterable[Path], order: Order | None = None, suffixes: Collection[str] = PICTURES, besides: Path | None = None
) -> Iterator[Listed]:
    for path in paths:
        if path.is_file() and path.suffix.lower() not in suffixes:
            yield from read_list(path, order)
        else:
            yield from (_from_name(file, path) for file in walk([path], suffixes, besides))


def _from_name(file: Path, root: Path) -> Listed:
    tag, moment, timed = read_name(file.stem)
    folders = file.relative_to(root).parts[:-1]
    # A folder named for a day sorts pictures; it does not name a bird.
    dated = [read_name(folder)[1] if re.fullmatch(r"[0-9-]{8,10}", folder) else None for folder in folders]
    birds = [folder for folder, day in zip(folders, dated, strict=True) if day is None or parse_tag(folder)]
    folder = individual_name(birds[0], str(file)) if birds else None
    if (
        folder == NOT_OURS
        or (folder and parse_tag(folder))
        or (not tag and not file.stem.startswith(("untagged_", "empty_")))
    ):
        tag = folder
    return Listed(file, tag, moment or next((day for day in dated if day), None), timed)


def read_list(path: Path, order: Order | None, labelled: bool = True) -> list[Listed]:
    rows = read_table(path, ["file", "individual"] if labelled else ["file"])
    whens = [row.get("recorded_at") or row.get("day") or row.get("date", "") for _, row in rows]
    whens = ["" if is_blank(when) else when for when in whens]
    places = [f"{path}, line {line}" for line, _ in rows]
    dates = read_dates({when: place for when, place in zip(whens[::-1], places[::-1], strict=True) if when}, order)
    listed = []
    for (_, row), when, place in zip(rows, whens, places, strict=True):
        if not row["file"]:
            raise RinglessError(f"{place}: no file is named")
        file = path.parent / row["file"].replace("\\", "/")
        _, moment, timed = read_name(file.stem)
        if when and not (timed and moment and dates[when] == datetime.combine(moment.date(), time())):
            moment, timed = dates[when], dates[when].time() != time()
        individual = individual_name(row["individual"], place) if labelled else None
        listed.append(Listed(file, individual, moment, timed, row.get("station") or None, row))
    return listed
