"""Reading a ringing list, which may have a row for each bird, for each tag, or for each capture."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from ringless_server.imports.loggers.table import TAG_HEADINGS
from ringless_server.imports.run import ImportRun
from ringless_server.imports.user_tables import dates_in, read_user_table
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import kind_name
from ringless_shared.io.tables import Rows

_COLUMNS = {
    "individual": ("name", "bird", "bird_name"),
    "ring": (
        *("ring_number", "ring_no", "ring_nr", "ring_id", "metal_ring", "bto_ring"),
        *("band", "band_number", "band_no", "band_num", "band_id", "metal_band"),
    ),
    "tag": ("tags", *TAG_HEADINGS, "tag_1"),
    "tag_2": ("new_tag",),
    "tag_3": ("old_tag",),
    "tag_from": ("tagged", "date_tagged", "tagging_date", "tag_date"),
    "tag_until": ("tag_to", "tag_lost", "tag_removed"),
    "ringed": ("ringing_date", "date_ringed", "ring_date", "banded", "banding_date", "date_banded"),
    "died": ("death_date", "date_of_death", "date_died"),
    "sex": ("sex_code",),
    "species": ("species_name", "common_name", "english_name", "scientific_name", "species_code", "spec", "sp"),
    "notes": ("note", "comments", "comment", "remarks"),
    "test": ("test_tag", "is_test"),
    "captured": ("visit_date", "capture_date", "date"),
    "record_type": ("rtype", "new/subsequent"),
}
_DATES = ("tag_from", "tag_until", "ringed", "died")
_NOT_SEXED = re.compile(r"u|x|0|nd|unk|unsexed|undetermined|not sexed|.*\?|\(.*\)")
_YES, _NO = {"yes", "y", "true", "t", "1", "x", "test"}, {"", "no", "n", "false", "f", "0"}


@dataclass(frozen=True)
class RingingRow:
    """`tags` are as written. `tag_from` and `tag_until` are the dates of those in `dated_tags`."""

    line: int
    name: str
    ring: str
    tags: list[str]
    dated_tags: list[str]
    tag_from: date | None
    tag_until: date | None
    ringed: date | None
    died: date | None
    sex: str | None
    species: str | None
    notes: str | None
    is_test: bool


def sex_named(text: str) -> str | None:
    """None for a bird that was not sexed, or only doubtfully."""
    sex = kind_name(text[:200], "the sex")
    return None if sex is None or _NOT_SEXED.fullmatch(sex) else sex


def _first_captures(run: ImportRun, path: Path, rows: Rows, found: set[str]) -> dict[int, date]:
    """By line. In a scheme's export, the capture whose record type is N is the one at which the bird was ringed."""
    if not {"captured", "record_type"} <= found:
        return {}
    try:
        dates = dates_in(run, path, rows, ["captured"])
    except RinglessError as error:
        run.account.notes.append(f"Took no ringing dates from the captures: {error}")
        return {}
    new = ((line, row["captured"]) for line, row in rows if row["record_type"].lower() in ("n", "new"))
    return {line: dates[text].date() for line, text in new if text}


def _tags_in(cell: str) -> list[str]:
    return [tag for text in cell.split("|") if (tag := text.strip())]


def read_ringing_list(run: ImportRun, path: Path) -> list[RingingRow]:
    table = read_user_table(
        run,
        path,
        _COLUMNS,
        lambda found: len(found) > 1 and bool(found & {"tag", "ring", "individual"}),
        "tag, ring or individual, and one more",
    )
    if len(capture_columns := {"captured", "record_type"} & set(table.found)) == 1:
        run.account.unused_columns.add(table.found[capture_columns.pop()])
    dates: dict[str, datetime] = dates_in(run, path, table.rows, _DATES)
    ringed_on, rows = _first_captures(run, path, table.rows, set(table.found)), []
    for line, row in table.rows:
        if row["test"].lower() not in _YES | _NO:
            raise RinglessError(f"{path}, line {line}: the column test takes yes or no, not {row['test']!r}")
        tag_from, tag_until, ringed, died = (dates[row[name]].date() if row[name] else None for name in _DATES)
        rows.append(
            RingingRow(
                line=line,
                name=row["individual"],
                ring=" ".join(row["ring"].upper().split()),
                tags=[tag for name in ("tag", "tag_2", "tag_3") for tag in _tags_in(row[name])],
                dated_tags=_tags_in(row["tag"]),
                tag_from=tag_from,
                tag_until=tag_until,
                ringed=ringed or ringed_on.get(line),
                died=died,
                sex=sex_named(row["sex"]),
                species=" ".join(row["species"].split()) or None,
                notes=" ".join(row["notes"].split()) or None,
                is_test=row["test"].lower() in _YES,
            )
        )
    return rows
