"""When stations were watching and where they stood, and the exports that depend on it."""

import time
import uuid
from datetime import date

import pytest

from ringless_server.curation.changes import changing
from ringless_server.curation.stations import add_effort, place_station
from ringless_server.evidence.dates import span_of
from ringless_server.evidence.effort import effort_of, note_heartbeat
from ringless_server.evidence.sites import Sites
from ringless_server.fleet.credentials import add_station
from ringless_server.ingest import storing
from ringless_shared.records import Sound
from scaffold import BOOT, NOON, OTHER_TAG, TAG, a_heartbeat, a_picture, a_read, a_visit, send, stamp, table

DAY = 86_400


def _days(study, first, last=None):
    return span_of(study.zone, date(2025, 5, first), last and date(2025, 5, last))


def _recording(second):
    facts = {"take": BOOT, "offset": 0, "seconds": 60, "sha256": "0" * 64, "size": 1}
    return Sound(id=uuid.uuid4().hex, stamp=stamp(second), purpose="recording", **facts)


def _lines(path):
    return [line.split("#")[0].split() for line in path.read_text().splitlines() if not line.startswith("#")]


@pytest.fixture
def export(study, ringless, tmp_path):
    def run(what, name, *options, fails=False):
        run.said = ringless("export", what, "--out", tmp_path / name, *options, "--study", study.folder, fails=fails)
        return tmp_path / name

    return run


def test_effort_is_what_stations_report_less_their_faults(any_study):
    send(any_study, "oak", [a_read(0), a_read(1000), a_read(5000, boot="c" * 32), a_read(6000, boot="c" * 32)])
    send(any_study, "oak", [_recording(0), _recording(60)])
    with any_study.store.begin() as connection:
        for second in (*range(900, 1501, 60), 9000, 9060):
            fault = "unplugged" if 1200 <= second < 1320 else None
            note_heartbeat(connection, "oak", {"reader": fault, "clock": None}, NOON + second)
    assert [(own.sensor, own.start - NOON, own.end - NOON) for own in effort_of(any_study)] == [
        ("reader", 0, 1200),
        ("reader", 1320, 1500),
        ("reader", 5000, 6000),
        ("reader", 9000, 9060),
        ("microphone", 0, 120),
    ]
    add_station(any_study, "elm")
    storing.store_heartbeat(any_study, "elm", a_heartbeat(parts={"camera": None}))
    assert [own.sensor for own in effort_of(any_study, "elm")] == ["camera"]


def test_a_logger_that_moved_is_at_each_site_in_its_time(study, export, ringless, tmp_path):
    (log := tmp_path / "oak.csv").write_text(f"tag,time\n{TAG},2025-05-02 08:00:00\n{TAG},2025-05-05 08:00:00\n")
    ringless("import", "reads", log, "--study", study.folder)
    assert table(export("effort", "effort.csv")) == [] and "oak is not known" in export.said
    with changing(study) as change:
        place_station(change, "oak", 50, 8, "wood", *_days(study, 1, 2))
        place_station(change, "oak", 50.001, 8, "hedge", *_days(study, 4, 6))
    assert [list(row.values()) for row in table(export("effort", "effort.csv", "--until", "2025-05-05"))] == [
        ["oak", "wood", "reader", "2025-05-01T00:00:00.000+02:00", "2025-05-03T00:00:00.000+02:00"],
        ["oak", "hedge", "reader", "2025-05-04T00:00:00.000+02:00", "2025-05-06T00:00:00.000+02:00"],
    ]
    assert [row["site"] for row in table(export("visits", "visits.csv"))] == ["wood", "hedge"]
    assert [row["lat"] for row in table(export("feedr", "feedr.csv", "--exact-coordinates"))] == ["50.0", "50.001"]
    assert table(export("mark", "mark.csv"))[0]["ch"] == "01.010"
    folder = export("secr", "secr")
    assert _lines(folder / "traps.txt") == [
        ["oak.hedge", "0.0", "55.6", "000111"],
        ["oak.wood", "0.0", "-55.6", "110000"],
    ]
    assert _lines(folder / "captures.txt") == [["1", TAG, "2", "oak.wood"], ["1", TAG, "5", "oak.hedge"]]
    folder = export("secr", "secr", "--occasions", "2025-05-01..2025-05-02,2025-05-05")
    assert [list(row.values()) for row in table(folder / "usage.csv")] == [
        ["oak.hedge", "0", "2"],
        ["oak.wood", "2", "0"],
    ]
    assert "Days between their starts: 4" in export.said
    for wrong in ("2025-05-01..2025-05-05,2025-05-05", "1 May", "2025-05-03..2025-05-01"):
        export("mark", "mark.csv", "--occasions", wrong, fails=True)


def test_secr_keeps_a_recorder_that_heard_nobody_and_no_occasion_comes_of_a_wrong_clock(study, export):
    for station in ("oak", "elm"):
        add_station(study, station, latitude=50, longitude=8)
    unset = a_read(5, OTHER_TAG, "c" * 32)
    send(
        study,
        "oak",
        [unset.model_copy(update={"stamp": unset.stamp.model_copy(update={"utc": 9e8, "synchronised": False})})],
    )
    send(study, "oak", [a_read(0), a_read(2 * DAY)])
    send(study, "elm", [_recording(DAY)])
    assert [(line[0], line[3]) for line in _lines(export("secr", "secr") / "traps.txt")] == [
        ("elm", "010"),
        ("oak", "111"),
    ]


def test_camtrap_dp_has_each_deployment_and_the_visits_from_before_any_bundle(study, export):
    add_station(study, "oak", latitude=50, longitude=8)
    picture = a_picture(10, b"x")
    send(study, "oak", [a_read(9.5), a_read(10.5), picture, a_read(100, OTHER_TAG)], [(picture, b"x")])
    a_visit(study, "oak", 3 * DAY, said=TAG)
    with changing(study) as change:
        place_station(change, "oak", 52, 8, "hedge", _days(study, 3)[0])
        add_effort(change, "oak", "camera", *_days(study, 10, 11))
    folder = export("camtrap-dp", "package")
    assert [
        (row["deploymentID"], row["locationID"], row["latitude"], row["deploymentStart"][:10])
        for row in table(folder / "deployments.csv")
    ] == [
        ("oak", "oak", "50.0", "2025-05-01"),
        ("oak:2", "hedge", "52.0", "2025-05-03"),
        ("oak:3", "hedge", "52.0", "2025-05-10"),
    ]
    events = [row for row in table(folder / "observations.csv") if row["observationLevel"] == "event"]
    assert [(row["deploymentID"], row["individualID"]) for row in events] == [
        ("oak", TAG),
        ("oak", OTHER_TAG),
        ("oak:2", TAG),
    ]


def test_a_position_that_is_set_from_the_server_is_a_move(study, ringless):
    add_station(study, "oak", latitude=50, longitude=8)
    ringless("station", "set", "oak", "latitude=51", "--study", study.folder)
    ringless("station", "renew", "oak", "--study", study.folder)
    assert [Sites(study).at("oak", utc).latitude for utc in (NOON, time.time())] == [50, 51]
