"""Live accuracy and drift."""

import json
import uuid

import pytest

from ringless_server.demo.season import tag_of
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deploy
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol import bundle
from ringless_shared.records import Bird, Identification, Verdict, Visit
from scaffold import OTHER_TAG, TAG, a_picture, a_read, publish, send, stamp, table

DAY = 86_400


def _visits(study, name, station, day, pairs):
    """Each pair is the bird's tag, and what the bundle said."""
    records = []
    for turn, (tag, said) in enumerate(pairs):
        moment, verdict = day * DAY + 30 * turn + 1, Verdict(individual=said, nearest=said, score=0.5)
        picture, bird = a_picture(moment, b"x", tag), Bird(box=(0, 0, 1, 1), found=1, verdict=verdict)
        records += [a_read(moment - 0.2, tag), picture, a_read(moment + 0.2, tag)]
        records.append(Identification(id=uuid.uuid4().hex, picture=picture.id, bundle=name, birds=(bird,)))
        records.append(
            Visit(id=uuid.uuid4().hex, start=stamp(moment), seconds=0, gap=5, pictures=1, bundle=name, verdict=verdict)
        )
    send(study, station, records)
    mark_all_visits(study)


def test_accuracy_is_kept_by_station_bird_and_day_and_drift_is_placed(any_study, ringless, tmp_path):
    rates = {"named_rightly": {"hits": 95, "of": 100}, "named_wrongly": {"hits": 0, "of": 100}}
    figures = {"trained_on": {TAG: 9, OTHER_TAG: 9}, "calibration": {"threshold": 0.5}, "accuracy": rates}
    report = {"sight": {"figures": figures}}
    folder = publish(any_study, bundle.Models(), {"report.json": json.dumps(report).encode()})
    here, well = ["--study", any_study.folder], [(TAG, TAG), (OTHER_TAG, OTHER_TAG)] * 15 + [(TAG, "unknown")]
    deploy(any_study, folder)
    for station in ("oak", "elm"):
        add_station(any_study, station)
        for day in (0, 10):
            _visits(any_study, folder.name, station, day, well)
    assert "ALERT" not in ringless("status", *here)

    _visits(any_study, folder.name, "oak", 11, [(TAG, "unknown")] * 25 + [(TAG, OTHER_TAG), ("0620000001", TAG)])
    text = ringless("status", *here)
    assert "Drift at station oak: 53% of 57 tagged visits were named rightly, against 97% before" in text
    assert f"Drift for bird {TAG}" in text and "station elm" not in text and f"bird {OTHER_TAG}" not in text
    ringless("accuracy", "--by", "station", "--by", "bird", "--by", "day", "--csv", tmp_path / "live.csv", *here)
    assert [list(row.values())[2:] for row in table(tmp_path / "live.csv") if row["day"] == "2025-05-12"] == [
        [TAG, "2025-05-12", "26", "0", "1", "25", "0", "0"],
        ["0620000001", "2025-05-12", "0", "0", "0", "0", "1", "1"],
    ]


@pytest.mark.parametrize(
    ("pairs", "reason"), [([(tag_of(1), "unknown")] * 12, "Drift"), ([(TAG, "unknown")] * 5, "does not know")]
)
def test_if_needed_retrains_only_for_a_reason(pairs, reason, trained, constructed, ringless):
    name, command = deploy(trained, choose_bundle(trained, None)), ["retrain", "--if-needed", "--study", trained.folder]
    _visits(trained, name, "oak", 30, [(tag_of(1), tag_of(1))] * 5)
    assert ringless(*command).startswith("No retrain is needed")
    _visits(trained, name, "oak", 31, pairs)
    text = ringless(*command)
    assert reason in text and "its report is" in text
