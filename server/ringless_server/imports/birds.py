"""`ringless import birds`: a ringing list, which says which tags and ring are whose."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from ringless_server.curation.birds import PARTICULARS, bird_named, describe, give_tag
from ringless_server.curation.changes import Change, changing
from ringless_server.db import schema
from ringless_server.evidence.names import Names
from ringless_server.imports.media import Summary
from ringless_server.imports.places import distinct_rows
from ringless_server.imports.workbooks import table_text
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.media_lists import is_blank
from ringless_shared.io.tables import read_aliased
from ringless_shared.tag_spellings import read_tags, whole_tag

_TAGS = ("tag", "tag_2", "tag_3")
_COLUMNS = {
    "individual": ("individual", "name", "bird"),
    "ring": ("ring", "ring_number", "ring_no", "ring_no.", "metal_ring", "band", "band_number"),
    "tag": ("tag", "tags", "tag_id", "pit_tag", "pit", "rfid", "tag_code", "animal_id", "bird_id", "tag_1", "tag1"),
    "tag_2": ("tag_2", "tag2", "new_tag"),
    "tag_3": ("tag_3", "tag3", "old_tag"),
    "sex": ("sex",),
    "species": ("species",),
    "notes": ("notes", "note", "comments"),
}


def known_tags(connection: Connection) -> set[str]:
    """Those of birds that are listed, which tell what a damaged tag was."""
    names = [*Names(connection).aliases, *connection.scalars(select(schema.birds.c.name))]
    return {name for name in names if whole_tag(name)}


def take_particulars(study: Study, path: Path, columns: dict[str, Any]) -> list[str]:
    """Sex and species from a table of reads, where the study lacks them and the table is of one mind."""
    given: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name in {"sex", "species"} & set(columns):
        for row in distinct_rows(columns, "tag", name):
            given[row["tag"], name] |= set() if is_blank(row[name]) else {row[name]}
    with changing(study) as change:
        change.text, names = f"Took birds' sex and species from {path.name}", Names(change.connection)
        for (tag, name), texts in given.items():
            if len(texts) == 1 and not (change.get(schema.birds, name=names(tag)) or {}).get(name):
                describe(change, names(tag), {name: texts.pop()})
    return [f"{change.text}."] * bool(change.edits)


def _take(change: Change, row: dict[str, str], tags: list[str], known: set[str]) -> None:
    """A bird keeps the name that it has. A new one is called by its name in the list, else its ring, else its tag."""
    birds, names = schema.birds, Names(change.connection)
    ringed = change.connection.scalar(select(birds.c.name).where(birds.c.ring == row["ring"])) if row["ring"] else None
    owner = next((names(tag) for tag in tags if names(tag) != tag), None)
    bird = bird_named(change, row["individual"] or ringed or (row["ring"] or owner or tags[0]), known)
    if owner and not (row["individual"] or ringed or (change.get(birds, name=owner) or {}).get("ring")):
        bird = owner
    for tag in tags:
        give_tag(change, bird, tag)
    describe(change, bird, {name: row[name] for name in PARTICULARS if row[name]})
    known.add(bird)


def import_birds(study: Study, path: Path) -> Summary:
    """A row that contradicts another, or the study, is left out. The rest are one change, which can be undone."""
    rows = read_aliased(
        path,
        table_text(path),
        _COLUMNS,
        lambda found: len(found) > 1 and bool(found & {"tag", "ring", "individual"}),
        "tag, ring or individual, and one more",
    )
    rows = [(line, {name: "" if is_blank(text) else text for name, text in row.items()}) for line, row in rows]
    texts = {line: [one.strip() for name in _TAGS for one in row[name].split("|") if one.strip()] for line, row in rows}
    summary = Summary()
    with changing(study) as change:
        connection = change.connection
        read: Any = (
            connection.scalars(select(schema.reads.c.tag).distinct())
            if not all(whole_tag(one) for own in texts.values() for one in own)
            else []
        )
        tags, repaired, refused = read_tags(
            {one for own in texts.values() for one in own}, {*known_tags(connection), *read}
        )
        owners: dict[str, set[str]] = defaultdict(set)
        for line, row in rows:
            row["ring"] = " ".join(row["ring"].upper().split())
            for tag in (tags[one] for one in texts[line] if one in tags):
                owners[tag] |= {(row["ring"] or row["individual"]).casefold()} - {""}
        known = {
            *connection.scalars(select(schema.birds.c.name)),
            *connection.scalars(select(schema.labels.c.individual).distinct()),
        }
        for line, row in rows:
            own, before = [tags[one] for one in texts[line] if one in tags], len(change.edits)
            summary.passed_over += [f"{path}, line {line}: {refused[one]}" for one in texts[line] if one in refused]
            try:
                with connection.begin_nested():
                    if shared := next((tag for tag in own if len(owners[tag]) > 1), None):
                        raise RinglessError(f"the list gives tag {shared} to more than one bird")
                    if not (own or any(map(str.isalnum, row["ring"] + row["individual"]))):
                        raise RinglessError("it has no tag, ring or name")
                    _take(change, row, own, known)
                summary.count(len(change.edits) > before)
            except RinglessError as error:
                del change.edits[before:]
                summary.passed_over.append(f"{path}, line {line}: {error}")
        change.text = f"Imported {summary.added} birds from {path.name}"
    if not summary.added + summary.already:
        raise RinglessError(summary.passed_over[0] if summary.passed_over else f"{path} lists no birds")
    summary.notes += [
        f"Repaired the tag {text}, which a spreadsheet had made of {tag}." for text, tag in repaired.items()
    ]
    summary.notes += [f"`ringless undo {change.number}` takes this import back."] * bool(change.number)
    return summary
