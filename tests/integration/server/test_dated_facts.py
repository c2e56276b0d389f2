"""A tag is on a bird, and a bird is alive, from one day until another. A ring and a name belong to one bird."""

import unicodedata
from datetime import date
from math import inf

import pytest

from ringless_server.curation import birds
from ringless_server.curation.changes import changing
from ringless_server.datasets.sight import labelled_pictures
from ringless_server.demo.season import tag_of
from ringless_server.exports import tables
from ringless_server.exports.export_filter import choose
from ringless_shared.errors import RinglessError
from scaffold import OTHER_TAG, TAG, a_read, a_visit, send, table

DAY = 86_400


def may(day):
    return date(2025, 5, day)


def test_a_tag_used_again_gives_each_bird_its_own_days(any_study):
    for day in range(4):
        a_visit(any_study, "oak", day * DAY + 10, said=TAG, tag=TAG)
    a_visit(any_study, "oak", 3 * DAY + 100, said=TAG)
    with changing(any_study) as change:
        birds.give_tag(change, "Ada", TAG, last=may(2))
        with pytest.raises(RinglessError, match="Ada's until 2025-05-02"):
            birds.give_tag(change, "Bea", TAG, may(2))
        birds.give_tag(change, "Bea", TAG, may(4))
    assert [(row.individual, row.flag) for row in tables.visits(choose(any_study)).rows] == [
        ("Ada", None),
        ("Ada", None),
        ("unknown", "outside the tag's dates"),
        ("Bea", None),
        ("unknown", "tag of several birds"),
    ]
    assert [row.individual for row in tables.reads(choose(any_study)).rows][::4] == ["Ada", "Ada", None, "Bea"]
    pictures, left_out = labelled_pictures(any_study, inf)
    assert [picture.individual for picture in pictures] == ["Ada"] * 4 + ["Bea"] * 2 and left_out.total() == 2
    assert [row[:1] + row[4:6] for row in tables.birds(choose(any_study)).rows] == [("Ada", TAG, 2), ("Bea", TAG, 1)]
    with changing(any_study) as change:
        birds.give_tag(change, "Bea", TAG, may(4))
    assert change.number is None, "the same dates again change nothing"


def test_nothing_is_given_to_a_bird_before_its_ringing_or_after_its_death(study):
    send(study, "oak", [a_read(day * DAY) for day in range(5)])
    a_visit(study, "oak", 3 * DAY + 100, said="Ada")
    with changing(study) as change:
        birds.give_tag(change, "Ada", TAG)
        birds.describe(change, "Ada", {"ringed": may(2), "died": may(3)})
        with pytest.raises(RinglessError, match="cannot have died"):
            birds.describe(change, "Ada", {"died": may(1)})
        birds.give_tag(change, "Bea", TAG, may(5))
    assert [row.flag or row.individual for row in tables.visits(choose(study)).rows] == [
        "before ringing",
        "Ada",
        "Ada",
        "outside the tag's dates",
        "after death",
        "Bea",
    ]
    assert [row.animal_id for row in tables.feedr(choose(study)).rows] == ["Ada", "Ada", "Bea"]


def test_a_test_tag_is_no_bird(study):
    a_visit(study, "oak", 10, said=OTHER_TAG, tag=TAG)
    assert len(list(tables.birds(choose(study)).rows)) == 1
    with changing(study) as change:
        birds.mark_test_tag(change, TAG)
    for rows_of in (tables.birds, tables.visits, tables.feedr):
        assert list(rows_of(choose(study)).rows) == []
    assert {(row.individual, row.flag) for row in tables.reads(choose(study)).rows} == {(None, "test tag")}
    assert labelled_pictures(study, inf)[0] == []


def test_a_ring_and_a_name_are_one_birds_in_any_case_or_form(study):
    with changing(study) as change:
        birds.describe(change, "Zoë", {"ring": "AB 12", "sex": "f"})
        birds.describe(change, "Bob", {"notes": "limps"})
        assert birds.bird_named(change, unicodedata.normalize("NFD", "ZOË")) == "Zoë"
        with pytest.raises(RinglessError, match="is Zoë's"):
            birds.describe(change, "Bob", {"ring": "ａｂ12"})
        with pytest.raises(RinglessError, match="needs another name"):
            birds.describe(change, "Zoë", {"ring": "AB13"}, replace_ring=False)
        with pytest.raises(RinglessError, match="there is a bird called Zoë"):
            birds.rename(change, "Bob", "zoë")
        assert birds.merge_preview(change.names, "Bob", "Zoë") == (
            "Bob (no ring) and Zoë (ring AB 12, female) would become one bird, called Zoë."
        )
        assert birds.rename(change, "Bob", "BOB") == "BOB" and change.names.particulars("BOB").notes == "limps"


def test_a_split_takes_back_all_that_the_merge_brought(study):
    with changing(study) as change:
        for bird, tag, facts in (("Ada", TAG, {"ring": "A1", "notes": "limps"}), ("Bea", OTHER_TAG, {"notes": "bold"})):
            birds.give_tag(change, bird, tag)
            birds.describe(change, bird, facts)
    before = list(tables.birds(choose(study)).rows)
    with changing(study) as change:
        birds.merge(change, "Ada", "Bea")
        assert change.names.particulars("Bea")[:4] == ("A1", None, None, "bold limps")
    with changing(study) as change:
        birds.split_off_name(change, "Bea", "Ada")
    assert list(tables.birds(choose(study)).rows) == before


def test_identify_and_census_follow_a_rename(trained, heard, seasons, ringless, tmp_path):
    calls = heard.media / "_imported/calls/male-1"
    for study, bird, command in (
        (trained, tag_of(1), ["identify", seasons / "later"]),
        (heard, "male-1", ["identify", calls, "--cropped"]),
        (heard, "Ada", ["census", calls, "--cropped"]),
    ):
        with changing(study) as change:
            name = birds.rename(change, bird, "Bea" if bird == "Ada" else "Ada")
        ringless(*command, "--csv", tmp_path / "out.csv", "--study", study.folder)
        named = {row["individual"] for row in table(tmp_path / "out.csv")}
        assert name in named and bird not in named
