"""One visit is one visit, however many sensors saw it and whatever the model or the tracker made of it."""

import uuid
from datetime import date

from ringless_server.curation import birds
from ringless_server.curation.changes import changing
from ringless_server.db import schema
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.exports import tables
from ringless_server.exports.export_filter import choose
from ringless_server.fleet.credentials import add_station
from ringless_server.monitoring.status import station_statuses
from ringless_shared.records import NOT_OURS, Bird, Identification, Verdict, Visit
from scaffold import NOON, OTHER_TAG, TAG, a_picture, a_read, a_visit, rows, send, stamp, table, with_settings

MIDNIGHT = 36_000


def _visits(study, *columns, **options):
    found = tables.visits(choose(study, **options)).rows
    return [tuple(getattr(row, column) for column in columns or ("individual", "source")) for row in found]


def _reads(first, last, tag):
    return [a_read(first + step / 2, tag) for step in range(int(2 * (last - first)) + 1)]


def _camera(seconds, *tracks, tag=None):
    """Each track is the model's answer, its score, and its first and last second."""
    verdicts = [
        (Verdict(individual=said, nearest=said, score=score), first, last) for said, score, first, last in tracks
    ]
    records = []
    for second in seconds:
        found = [
            Bird(box=(0, 0, 9, 9), found=1, verdict=own) for own, first, last in verdicts if first <= second <= last
        ]
        records.append(picture := a_picture(second, b"x", tag))
        records.append(Identification(id=uuid.uuid4().hex, picture=picture.id, bundle="b", birds=tuple(found)))
    for verdict, first, last in verdicts:
        facts = {"seconds": last - first, "gap": 5, "pictures": sum(first <= second <= last for second in seconds)}
        records.append(Visit(id=uuid.uuid4().hex, start=stamp(first), bundle="b", verdict=verdict, **facts))
    return records


def test_a_bird_displaced_by_another_is_two_visits_and_the_wrong_name_is_in_no_history(study, ringless, tmp_path):
    reads = _reads(9.5, 20.5, TAG) + _reads(20.75, 31, OTHER_TAG)
    send(study, "oak", reads + _camera(range(10, 31, 2), ("Wrong", 0.9, 10, 20), (TAG, 0.9, 22, 30)))
    # Here the tracker did not notice the change of bird.
    send(
        study,
        "elm",
        _reads(9.5, 20.5, TAG) + _reads(20.75, 31, OTHER_TAG) + _camera(range(10, 31, 2), ("Wrong", 0.9, 10, 30)),
    )
    assert _visits(study, "individual", "reads", "pictures") == [(TAG, 23, 6)] * 2 + [(OTHER_TAG, 21, 5)] * 2
    ringless("export", "mark", "--csv", tmp_path / "mark.csv", "--study", study.folder)
    assert [row["individual"] for row in table(tmp_path / "mark.csv")] == [TAG, OTHER_TAG]
    assert {row.individual for row in tables.identifications(choose(study)).rows} == {TAG, OTHER_TAG}


def test_a_tagged_bird_that_is_never_alone_is_one_of_the_birds_that_the_camera_followed(study):
    send(
        study, "oak", _reads(9.5, 16.5, TAG) + _camera(range(10, 17, 2), ("Wrong", 0.5, 10, 16), ("Wren", 0.9, 10, 16))
    )
    assert _visits(study) == [(TAG, "tag"), ("Wren", "model")]


def test_an_untagged_bird_that_takes_over_the_perch_has_its_own_visit(study):
    send(
        study,
        "oak",
        _reads(9.5, 14.5, TAG) + _camera([10, 12, 14, 15, 17], (TAG, 0.9, 10, 14), ("Wren", 0.9, 15, 17), tag=TAG),
    )
    assert _visits(study) == [(TAG, "tag"), ("Wren", "model")]


def test_a_track_cut_in_two_is_joined_by_the_gap_and_tests_the_model_once(study):
    for second in (10, 14, 40):
        a_visit(study, "oak", second, said="Wren")
    for second, said in ((100, TAG), (104, "unknown")):
        a_visit(study, "oak", second, said=said, tag=TAG)
    assert _visits(study, "individual", "pictures") == [("Wren", 4), ("Wren", 2), (TAG, 4)]
    assert _visits(study, "individual", "pictures", gap=30) == [("Wren", 6), (TAG, 4)]
    mark_all_visits(study)
    assert [row.tag for row in rows(study, schema.visits) if row.tag] == [TAG]


def test_a_day_moved_to_another_bird_takes_its_visits_whatever_saw_them(study):
    a_visit(study, "oak", 10, said=TAG, tag=TAG)
    a_visit(study, "oak", 60, said=TAG)
    send(study, "elm", [a_read(90), a_read(86_400)])
    a_visit(study, "oak", 200, said=TAG, tag=OTHER_TAG)
    with changing(study) as change:
        birds.split_off_media(change, TAG, "Bea", (date(2025, 5, 1), date(2025, 5, 1)), [])
    assert _visits(study) == [("Bea", "person")] * 3 + [(OTHER_TAG, "tag"), (TAG, "tag")]
    assert _visits(study, sources=["tag"]) == [(TAG, "tag")] * 2 + [(OTHER_TAG, "tag"), (TAG, "tag")]


def test_what_is_not_ours_is_counted_nowhere(study):
    add_station(study, "oak")
    pictures = a_visit(study, "oak", 10, said=TAG, tag=TAG) + a_visit(study, "oak", 60, said="Wren")
    a_visit(study, "oak", 120, said="Wren")
    with changing(study) as change:
        birds.label(change, schema.labels, pictures, NOT_OURS)
    assert _visits(study) == [("Wren", "model")] and station_statuses(study)[0].visits == 1
    assert [(row.individual, row.visits) for row in tables.birds(choose(study)).rows] == [("Wren", 1)]


def test_a_flock_across_midnight_is_one_flock(study, ringless, tmp_path):
    send(study, "oak", [a_read(MIDNIGHT - 20), a_read(MIDNIGHT + 20, OTHER_TAG)])
    ringless("export", "gbi", "--out", tmp_path / "gbi.csv", "--study", study.folder)
    assert table(tmp_path / "gbi.csv") == [{TAG: "1", OTHER_TAG: "1"}]


def test_a_tag_that_lies_by_the_antenna_for_days_is_one_visit(any_study):
    send(any_study, "oak", [a_read(second) for second in range(0, 5 * 86_400, 3000)])
    assert _visits(any_study, "start", "end", "reads", gap=3000) == [(NOON, NOON + 429_000, 144)]


def test_a_new_time_zone_hides_nothing(any_study):
    a_visit(any_study, "oak", MIDNIGHT + 60, said=TAG, tag=TAG)
    before = list(tables.birds(choose(any_study)).rows)
    any_study.store.dispose()
    study = with_settings(any_study, timezone="America/Vancouver")
    wanted = choose(study, last=date(2025, 5, 1))
    assert [len(list(rows_of(wanted).rows)) for rows_of in (tables.reads, tables.visits, tables.identifications)] == [
        4,
        1,
        2,
    ]
    assert list(tables.birds(choose(study)).rows) == before
    study.store.dispose()


def test_the_birds_table_heeds_its_filters_and_has_notes(study, ringless, tmp_path):
    a_visit(study, "oak", 10, said=TAG, tag=TAG)
    a_visit(study, "oak", 86_400, said=TAG)
    with changing(study) as change:
        birds.describe(change, TAG, {"notes": "limps"})

    def exported(*options):
        ringless("export", "birds", "--csv", tmp_path / "birds.csv", *options, "--study", study.folder)
        return [(row["visits"], row["last_seen"][:10], row["notes"]) for row in table(tmp_path / "birds.csv")]

    assert exported() == [("2", "2025-05-02", "limps")]
    assert exported("--since", "2025-05-02") == [("1", "2025-05-02", "limps")]
    assert exported("--until", "2025-05-01") == exported("--source", "tag") == [("1", "2025-05-01", "limps")]
