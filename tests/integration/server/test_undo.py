"""Any change can be taken back, whatever has been done since."""

from itertools import permutations

import pytest

from ringless_server.curation import birds
from ringless_server.curation.changes import changing, undo
from ringless_server.db import schema
from ringless_server.exports import tables
from ringless_server.exports.export_filter import choose
from ringless_shared.errors import RinglessError
from scaffold import OTHER_TAG, TAG, a_read, a_visit, rows, send


def _do(study, action, *arguments):
    with changing(study) as change:
        action(change, *arguments)
    return change.number


def _birds(study):
    return [(row.individual, row.ring, row.notes, row.visits) for row in tables.birds(choose(study)).rows]


def test_changes_around_a_rename_are_undone_in_every_order(any_study):
    send(any_study, "oak", [a_read(1)])
    for order in permutations(range(3)):
        numbers = [
            _do(any_study, birds.describe, TAG, {"ring": "A1"}),
            _do(any_study, birds.rename, TAG, "Ada"),
            _do(any_study, birds.describe, "Ada", {"notes": "limps"}),
        ]
        facts = ["A1", "Ada", "limps"]
        for place in order:
            undo(any_study, numbers[place])
            facts[place] = None
            assert _birds(any_study) == [(facts[1] or TAG, facts[0], facts[2], 1)], order
        assert rows(any_study, schema.birds) == rows(any_study, schema.aliases) == []


def test_a_bird_is_renamed_back_and_an_undone_name_leaves_no_ghost(study):
    pictures = a_visit(study, "oak", 10, said="unknown")
    send(study, "oak", [a_read(100)])
    first = _do(study, birds.rename, TAG, "Ada")
    _do(study, birds.label, schema.labels, pictures, "Ada")
    a_visit(study, "oak", 200, said="Ada")  # By a bundle that was trained meanwhile.
    back = _do(study, birds.rename, "Ada", TAG)
    assert _birds(study) == [(TAG, None, None, 3)]
    for number, name in ((back, "Ada"), (first, TAG)):
        undo(study, number)
        assert _birds(study) == [(name, None, None, 3)]


def test_an_undo_that_would_give_two_birds_one_ring_is_refused(study):
    _do(study, birds.describe, TAG, {"ring": "A1"})
    cleared = _do(study, birds.describe, TAG, {"ring": ""})
    _do(study, birds.describe, OTHER_TAG, {"ring": "A1"})
    before = _birds(study)
    with pytest.raises(RinglessError, match="would have the same ring"):
        undo(study, cleared)
    assert _birds(study) == before
