"""Taking back any change, in any order.

Later edits that bear on the change are rolled back with it and then done again without it. The study ends as it
would be if that change had never been made, and the later changes can still be undone in their turn.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, select, tuple_

from ringless_server.curation.edits import Edit, edit_row, read_row, touch_edited, touch_renamed
from ringless_server.db import schema
from ringless_server.db.store import Values
from ringless_server.evidence.names import NAME_TABLES, Names
from ringless_server.registry.bundles import all_bundles, known_by_sight, known_by_voice
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

_LABELS = (schema.labels, schema.call_labels, schema.nests)
_BY_COLUMN = (schema.birds, schema.pictures, schema.sounds)
"""In these, an edit speaks only of the columns that it altered. Elsewhere it speaks of the whole row."""

_AT_ONCE = 500
_edits, _changes = schema.edits, schema.changes


class _Stored(NamedTuple):
    change: int
    turn: int
    edit: Edit


def _stored(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[_Stored]:
    """The latest first, and a few at a time, since an import may have very many."""
    place, query = _edits.c["change", "turn"], select(_edits).where(*conditions)
    query = query.order_by(*(column.desc() for column in place)).limit(_AT_ONCE)
    rows = connection.execute(query).all()
    while rows:
        yield from (_Stored(change, turn, Edit.from_row(*rest)) for change, turn, *rest in rows)
        rows = connection.execute(query.where(tuple_(*place) < tuple(rows[-1][:2]))).all()


def _renamed(edit: Edit, old_names: dict[str, str]) -> Edit:
    def rename(row: Values) -> Values:
        columns = {"name", "individual"} & set(row) if edit.table in (*NAME_TABLES, *_LABELS) else set()
        return row | {column: old_names.get(row[column], row[column]) for column in columns}

    return Edit(edit.table, rename(edit.key), edit.before and rename(edit.before), edit.after and rename(edit.after))


def _bearing_on(connection: Connection, number: int, old_names: dict[str, str], of_names: bool) -> list[_Stored]:
    """The later edits to the same rows, to rows that use a name that the change brought in, or that reverse links."""
    standing = _edits.c.change.in_(
        select(_changes.c.number).where(_changes.c.number > number, _changes.c.undone_by.is_(None))
    )
    own = _edits.alias()
    same_row = exists().where(
        own.c.change == number, own.c.table_name == _edits.c.table_name, own.c.key == _edits.c.key
    )
    found = {stored[:2]: stored for stored in _stored(connection, standing, same_row)}
    if of_names:
        tables = [table.name for table in (*NAME_TABLES, *(_LABELS if old_names else ()))]
        later = list(_stored(connection, standing, _edits.c.table_name.in_(tables)))
        unlinking = {change for change, _, edit in later if edit.table is schema.aliases and edit.after is None}
        rows = {
            (edit.table, version.key_text)
            for change, _, edit in later
            for version in (edit, _renamed(edit, old_names))
            if _renamed(edit, old_names) != edit or (edit.table is schema.aliases and change in unlinking)
        }
        found |= {stored[:2]: stored for stored in later if (stored.edit.table, stored.edit.key_text) in rows}
    return [found[place] for place in sorted(found)]


def _apply(connection: Connection, edit: Edit) -> Edit:
    """Returns the edit as it turned out."""
    table, key, before, after = edit
    if after is not None and table in _BY_COLUMN:
        if before and table is not schema.birds and read_row(connection, table, key) is None:
            return Edit(table, key, None, None)
        after = {column: value for column, value in after.items() if value != (before or {}).get(column)}
    return edit_row(connection, table, key, after)


def _roll_back(connection: Connection, stored: Iterator[_Stored]) -> None:
    for some in batched((edit for _, _, edit in stored), _AT_ONCE, strict=False):
        touch_edited(connection, some)  # While the pictures and calls that they speak of are still there.
        for edit in some:
            _apply(connection, edit._replace(before=edit.after, after=edit.before))


def _path(connection: Connection, name: str) -> list[str]:
    link = read_row(connection, schema.aliases, {"name": name})
    return [name, *(_path(connection, link["individual"]) if link else [])]


def _relinked(connection: Connection, edit: Edit, gone: set[str], renamed_back: bool) -> Edit | None:
    """A later link as it must be now, or None if it is not needed.

    Renaming a bird back turns its links round. A link that is `gone` must not come back reversed, and once a
    rename back is undone, what was done to that name is done to the name that the bird has instead.
    """
    assert edit.after
    name, individual = edit.after["name"], edit.after["individual"]
    if renamed_back and edit.before is None:
        name = _path(connection, name)[-1]
    if individual in gone or name in _path(connection, individual):
        return None
    return edit._replace(key={"name": name}, after=edit.after | {"name": name})


def _redo(connection: Connection, later: list[_Stored], old_names: dict[str, str], renamed_back: bool) -> None:
    never_linked, done = defaultdict[int, set[str]](set), []
    for change, turn, edit in later:
        edit = _renamed(edit, old_names)
        is_link = edit.table is schema.aliases and edit.after
        needed = _relinked(connection, edit, never_linked[change], renamed_back) if is_link else edit
        result = _apply(connection, needed) if needed else edit._replace(before=None, after=None)
        if edit.table is schema.aliases and edit.after is None and result.before is None:
            never_linked[change].add(edit.key["name"])
        connection.execute(_edits.delete().where(_edits.c.change == change, _edits.c.turn == turn))
        # An edit that now alters nothing is kept, for it counts again if the one that it repeats is undone.
        if result.before or result.after:
            connection.execute(_edits.insert(), result.as_row(change, turn))
            done.append(result)
    touch_edited(connection, done)


def _in_use(connection: Connection, *columns: ColumnElement[str]) -> set[str]:
    return {name for column in columns for name in connection.scalars(select(column).distinct())}


def _pass_on(study: Study, connection: Connection, number: int, old_names: dict[str, str]) -> None:
    """A model that has learnt a name goes on saying it, so that name stays as one of the bird's former names."""
    said = _in_use(connection, schema.visits.c.individual, schema.sounds.c.individual)
    said.update(name for folder in all_bundles(study) for name in (*known_by_sight(folder), *known_by_voice(folder)))
    for name in said & set(old_names):
        edit_row(connection, schema.aliases, {"name": name}, {"individual": old_names[name]})
    later = select(*_changes.c["number", "new_names"]).where(_changes.c.number > number)
    for change, new_names in connection.execute(later).all():
        if not old_names.keys().isdisjoint((new_names or {}).values()):
            passed_on = {name: old_names.get(old, old) for name, old in new_names.items()}
            edit_row(connection, _changes, {"number": change}, {"new_names": passed_on})


def take_back(study: Study, connection: Connection, number: int, old_names: dict[str, str]) -> None:
    own, names = _edits.c.change == number, [table.name for table in NAME_TABLES]
    of_names = connection.scalar(select(exists().where(own, _edits.c.table_name.in_(names))))
    before = Names(connection)
    later = _bearing_on(connection, number, old_names, bool(of_names))
    _roll_back(connection, reversed(later))
    _roll_back(connection, _stored(connection, own))
    if old_names:  # A name that something else still rests on is a bird of its own.
        rolled_back, labelled = Names(connection), _in_use(connection, *(table.c.individual for table in _LABELS))
        old_names = {
            name: old for name, old in old_names.items() if name not in labelled and rolled_back.spelling(name) != name
        }
    links = [edit for _, _, edit in _stored(connection, own, _edits.c.table_name == schema.aliases.name)]
    unlinked = {edit.key["name"] for edit in links if edit.after is None}
    _redo(connection, later, old_names, any(edit.after and edit.after["individual"] in unlinked for edit in links))
    if old_names:
        _pass_on(study, connection, number, old_names)
    if of_names:
        after = Names(connection)
        if conflicts := sorted(set(after.conflicts()) - set(before.conflicts())):
            raise RinglessError(f"without change {number}, {conflicts[0]}. Put that right first.")
        touch_renamed(connection, before, after)
