"""The record of changes, with old and new values."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel
from sqlalchemy import select

from ringless_server.curation import changes as record
from ringless_server.curation.edits import Edit
from ringless_server.db import schema
from ringless_server.db.store import Values
from ringless_server.study.folder import Study
from ringless_server.web.routing import Done, Forbidden, TheDashboard, Visitor, page
from ringless_server.web.stale import as_words

router = APIRouter(tags=["changes"])

_A_PAGE, _EDITS_READ = 50, 40
_TIMES = ("start", "end", "utc")
_SUBJECTS = {
    schema.aliases: "The name {name}",
    schema.birds: "{name}",
    schema.tags: "Tag {tag}",
    schema.test_tags: "Test tag {tag}",
    schema.moves: "A move to another bird",
    schema.labels: "A picture's label",
    schema.call_labels: "A call's label",
    schema.sound_kinds: "A sound",
    schema.outlines: "A picture",
    schema.pictures: "A picture",
    schema.sounds: "A sound",
    schema.places: "{name}'s site",
    schema.effort: "{station}'s {sensor}",
    schema.nests: "The nest at {station}",
}
_COLUMNS = {"individual": "bird", "birds": "boxes", "first": "first day", "last": "last day", "site": "name"}
_UNSHOWN = ("picture", "call", "sound", "id", "turn", "source", "sha256", "path", "size", "arrived", "perch")


class Difference(NamedTuple):
    what: str
    old: str
    new: str


class Alteration(BaseModel):
    """`count` rows were altered in just this way."""

    what: str
    old: str
    new: str
    count: int


class Change(BaseModel):
    """`values` come from its first edits, and `more` says that there are others. `outlined` is a picture."""

    number: int
    utc: float
    author: str
    text: str
    undone_by: str | None
    values: list[Alteration]
    more: bool
    outlined: str | None


class Changes(BaseModel):
    changes: list[Change]


def _value(study: Study, row: Values | None, column: str) -> str:
    value = row and row.get(column)
    if value in (date.min, date.max) or (column in _TIMES and not value):
        return "none"
    if column in _TIMES and isinstance(value, int | float):
        return f"{study.local(value):%F %R}"
    if column == "birds" and isinstance(value, list):
        return "; ".join(" ".join(str(round(edge)) for edge in outline["box"]) for outline in value) or "no bird"
    return as_words(value)


def _differences(study: Study, edit: Edit) -> Iterator[Difference]:
    if (subject := _SUBJECTS.get(edit.table)) is None:
        return
    if edit.table is schema.test_tags:
        yield Difference(subject.format(**edit.key), as_words(bool(edit.before)), as_words(bool(edit.after)))
    for column in edit.after or edit.before or ():
        old, new = _value(study, edit.before, column), _value(study, edit.after, column)
        if old != new and column not in _UNSHOWN and f"{{{column}}}" not in subject:
            yield Difference(f"{subject.format(**edit.key)}, {_COLUMNS.get(column, column)}", old, new)


@page(router, "changes")
def changes(dashboard: TheDashboard, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None) -> Changes:
    """The 50 latest, or those `before` a number."""
    listed = []
    with dashboard.study.store.connect() as connection:
        for row in record.latest_changes(connection, _A_PAGE, before):
            edits = record.edits_of(connection, row.number, _EDITS_READ + 1) if row.undone_by != "" else []
            found = Counter(found for edit in edits[:_EDITS_READ] for found in _differences(dashboard.study, edit))
            listed.append(
                Change(
                    **row._asdict(),
                    values=[Alteration(**difference._asdict(), count=count) for difference, count in found.items()],
                    more=len(edits) > _EDITS_READ,
                    outlined=next((edit.key["picture"] for edit in edits if edit.table is schema.outlines), None),
                )
            )
    return Changes(changes=listed)


@router.post("/api/changes/{number}/undo")
def undo(number: Annotated[int, Path(ge=0, lt=2**31)], dashboard: TheDashboard, visitor: Visitor) -> Done:
    """Take a change back. A reviewer can take back only their own answers."""
    if visitor.role != "manager":
        with dashboard.study.store.connect() as connection:
            made_by = connection.scalar(select(schema.changes.c.author).where(schema.changes.c.number == number))
            answered = select(schema.edits.c.turn).where(
                schema.edits.c.change == number, schema.edits.c.table_name == schema.reviewed.name
            )
            if made_by != visitor.name or connection.scalar(answered) is None:
                raise Forbidden("a reviewer can undo only their own answers")
    text = record.undo(dashboard.study, number, visitor.name)
    dashboard.refresh()
    return Done(text=f"Undid: {text}")
