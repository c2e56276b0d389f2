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
from ringless_shared.io.media_folders import FolderLayout
from ringless_shared.io.media_names import read_name
from ringless_shared.io.tables import AS_USUAL, TableOptions, read_table
from ringless_shared.records import DUET, NOT_OURS, UNKNOWN
from ringless_shared.tags import parse_tag

_NO_LABEL = {"", UNKNOWN, "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "untagged", "unlabelled", "unlabeled"}
_KINDS = {**dict.fromkeys(("m", "males", "♂"), "male"), **dict.fromkeys(("f", "females", "♀"), "female"), "duets": DUET}
_FORMATTED_TAG = re.compile(r"([0-9]{3}(?:[ .,']?[0-9]{3}){4})(?:[.,]0{1,2})?")
_SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]+E[+-]?|E[+-])[0-9]+", re.IGNORECASE)

FROM_THE_NAME, FROM_THE_FOLDER, FROM_THE_LIST = "the file's name", "a folder's name", "the list"
DATE_COLUMNS = ("recorded_at", "day", "date")


@dataclass(frozen=True)
class Listed:
    """`moment` has no zone unless its source gave one; it is midnight when not `timed`.

    `columns` holds the whole of its row, if it comes from a list. `time_source` says where the moment was found.
    """

    path: Path
    individual: str | None
    moment: datetime | None
    timed: bool
    station: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    time_source: str = FROM_THE_NAME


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
    text = " ".join(unicodedata.normalize("NFC", text).split())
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


def is_a_list(path: Path, suffixes: Collection[str]) -> bool:
    """Whether a path that was given in place of media with these suffixes is a list of them."""
    return path.is_file() and path.suffix.lower() not in suffixes


def list_media(
    paths: Iterable[Path], order: Order | None = None, suffixes: Collection[str] = PICTURES
) -> Iterator[Listed]:
    for path in paths:
        if is_a_list(path, suffixes):
            yield from read_list(path, order)
        else:
            yield from (describe_file(file, path, FolderLayout()) for file in walk([path], suffixes))


def describe_file(file: Path, root: Path, layout: FolderLayout) -> Listed:
    """What the names of a file, and of the folders between it and `root`, say about it."""
    tag, moment, timed = read_name(file.stem)
    folders = layout.read(file, root)
    named = individual_name(folders.individual, str(file))
    if (
        named == NOT_OURS
        or (named and parse_tag(named))
        or (not tag and not file.stem.startswith(("untagged_", "empty_")))
    ):
        tag = named
    source = FROM_THE_NAME if moment else FROM_THE_FOLDER
    return Listed(file, tag, moment or folders.day, timed, folders.station, time_source=source)


def read_list(path: Path, order: Order | None, labelled: bool = True, options: TableOptions = AS_USUAL) -> list[Listed]:
    rows = read_table(path, ["file", "individual"] if labelled else ["file"], options)
    whens = [next((row[name] for name in DATE_COLUMNS if not is_blank(row.get(name, ""))), "") for _, row in rows]
    places = [f"{path}, line {line}" for line, _ in rows]
    dates = read_dates({when: place for when, place in zip(whens[::-1], places[::-1], strict=True) if when}, order)
    listed = []
    for (_, row), when, place in zip(rows, whens, places, strict=True):
        if not row["file"]:
            raise RinglessError(f"{place}: no file is named")
        file, source = path.parent / row["file"].replace("\\", "/"), FROM_THE_NAME
        _, moment, timed = read_name(file.stem)
        if when and not (timed and moment and dates[when] == datetime.combine(moment.date(), time())):
            moment, timed, source = dates[when], dates[when].time() != time(), FROM_THE_LIST
        individual = individual_name(row["individual"], place) if labelled else None
        station = None if is_blank(row.get("station", "")) else row["station"]
        listed.append(Listed(file, individual, moment, timed, station, row, source))
    return listed
