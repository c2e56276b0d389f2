"""Naming a whole group that a model has put together: a stranger's visits, or a census's bird."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Table, select

from ringless_server.curation.birds import label
from ringless_server.curation.changes import Change
from ringless_server.curation.edits import Edit
from ringless_server.db import schema

_A_NAMING = re.compile(r"Named \d+ (visits|calls from a census) ")


class Named(NamedTuple):
    """`kept` have a person's label of another bird, which stays."""

    labelled: int
    kept: int


def _from_naming_it_before(change: Change, labels: Table, group: Collection[str]) -> set[str]:
    """Those whose label was last set by a naming that labelled nothing outside this group."""
    edits, changes, (column,) = schema.edits.c, schema.changes.c, labels.primary_key
    keys = {Edit(labels, {column.name: media}, None, None).key_text: media for media in group}
    standing = select(edits.change, edits.key, changes.text).join(schema.changes, changes.number == edits.change)
    standing = standing.where(edits.table_name == labels.name, changes.undone_by.is_(None))
    last = {}
    for key in keys:
        query = standing.where(edits.key == key).order_by(edits.change.desc()).limit(1)
        if (row := change.connection.execute(query).first()) and _A_NAMING.match(row.text):
            last[key] = row.change
    namings = {
        number
        for number in set(last.values())
        if all(row.key in keys for row in change.connection.execute(standing.where(edits.change == number)).all())
    }
    return {keys[key] for key, number in last.items() if number in namings}


def name_group(
    change: Change, labels: Table, members: Collection[str], individual: str, others: Collection[str] = ()
) -> Named:
    """Nobody has looked at each member, so a person's label of one stays. Naming the group again replaces the name.

    `others` were in the group and are another bird's.
    """
    (column,) = labels.primary_key
    named_before = _from_naming_it_before(change, labels, {*members, *others})
    for media in named_before.intersection(others):
        change.set(labels, {column.name: media}, None)
    labelled = label(change, labels, sorted(named_before.intersection(members)), individual)
    labelled += label(change, labels, sorted(set(members) - named_before), individual, replace=False)
    return Named(labelled, len(set(members)) - labelled)
