"""What people decide, through the API: that it is recorded, can be undone, and reaches the next retrain."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

from ringless_server.datasets.sight import labelled_pictures
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.roster import Station
from ringless_server.ingest import storing
from ringless_server.monitoring.alerts import alerts_of
from ringless_server.monitoring.overview import StationTotals
from ringless_server.study.settings import AlertSettings
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import Batch
from ringless_shared.records import ClockFix
from scaffold import (
    BOOT,
    OTHER_TAG,
    TAG,
    a_heartbeat,
    a_read,
    a_visit,
    publish,
    rows,
    send,
    stamp,
    wait_for,
    with_settings,
)

DAY = 86_400


class Api:
    def __init__(self, study):
        self.study, self.dashboard = study, Dashboard(study)
        self.client = TestClient(make_app(self.dashboard), "http://127.0.0.1", cookies={"author": "Ann%20B"})

    def get(self, path, **query):
        self.dashboard.refresh()
        return self.client.get(f"/api/{path}", params=query).raise_for_status().json()

    def post(self, path, fails=False, **body):
        answer = self.client.post(f"/api/{path}", json=body)
        assert answer.status_code == (400 if fails else 200), answer.text
        return answer.json()["detail"] if fails else answer.json()

    def to_train_on(self):
        return [picture.individual for picture in labelled_pictures(self.study, np.inf)[0]]


@pytest.fixture
def api(any_study):
    report = {
        "sight": {
            "figures": {
                "trained_on": {},
                "calibration": {"threshold": 0.5},
                "accuracy": {rate: {"hits": 0, "of": 0} for rate in ("named_rightly", "named_wrongly")},
            }
        }
    }
    name = publish(any_study, bundle.Models(), {"report.json": json.dumps(report).encode()}).name
    a_visit(any_study, "oak", 10, TAG, TAG, name, score=0.9)
    a_visit(any_study, "oak", 30, OTHER_TAG, OTHER_TAG, name, score=0.9)
    a_visit(any_study, "oak", DAY, "unknown", None, name, score=0.49)
    a_visit(any_study, "oak", DAY + 30, TAG, OTHER_TAG, name, score=0.8)
    a_visit(any_study, "elm", DAY + 300, "unknown", TAG, name, pictures=1, birds=0)
    return Api(any_study)


def test_the_queue_is_in_order_and_each_answer_is_used_recorded_and_can_be_undone(api):
    before, questions = api.to_train_on(), api.get("review", most=9)["questions"]
    assert [question["kind"] for question in questions] == ["disagreement", "threshold", "box"]
    assert [
        (candidate["name"], candidate["why"], len(candidate["looks"])) for candidate in questions[0]["candidates"]
    ] == [(OTHER_TAG, "by its tag", 1), (TAG, "by the model", 2)]
    assert "does not answer" in api.post(f"review/{questions[2]['id']}", True, individual="Ada")
    assert "cannot be a bird's name" in api.post(f"review/{questions[0]['id']}", True, individual="Unknown")
    for question, answer in zip(
        questions, ({"individual": TAG.lower()}, {"individual": "Ada"}, {"boxes": [[-5, 2, 30, 20]]}), strict=True
    ):
        api.post(f"review/{question['id']}", **answer)
    assert "answered already" in api.post(f"review/{questions[0]['id']}", True)
    assert api.get("review")["questions"] == []
    assert api.to_train_on() == [TAG, TAG, OTHER_TAG, OTHER_TAG, "Ada", "Ada", TAG, TAG, TAG]
    assert rows(api.study, schema.outlines)[0].birds[0]["box"] == [0, 2, 30, 20]
    changes = api.get("changes")["changes"]
    assert [change["author"] for change in changes] == ["Ann B"] * 3
    for change in changes:
        api.post(f"changes/{change['number']}/undo")
    assert api.get("review", most=9)["questions"] == questions
    assert api.to_train_on() == before and rows(api.study, schema.outlines) == []


def test_a_birds_page_and_a_lost_tag(api):
    bird = api.get("bird", name=TAG)
    assert (bird["visits"], bird["pictures"], bird["companions"], bird["last_station"]) == (
        2,
        3,
        [[OTHER_TAG, 1]],
        "elm",
    )
    assert bird["hours"]["oak"][14] == 1 and bird["needs"].startswith("2 more labelled pictures")
    api.post("birds/merge", bird=TAG, into="Ada")
    api.post("birds/tag", bird="Ada", tag=OTHER_TAG)
    assert set(api.to_train_on()) == {"Ada"} and api.get("names") == ["Ada"]
    bird = api.get("bird", name=OTHER_TAG)
    assert (bird["name"], sorted(bird["tags"]), bird["visits"], bird["companions"]) == ("Ada", [TAG, OTHER_TAG], 4, [])
    assert "disagreement" not in [question["kind"] for question in api.get("review", most=9)["questions"]]
    assert [bird["name"] for bird in api.get("birds", search=OTHER_TAG[3:])["birds"]] == ["Ada"]
    api.post("birds/split", bird="Ada", name=OTHER_TAG)
    assert api.get("names") == [OTHER_TAG, "Ada"]
    assert "Moved 1 pictures" in api.post("birds/split", bird="Ada", to="Bea", since="2025-05-02")["text"]
    assert api.to_train_on().count("Bea") == 1


def test_what_would_make_a_muddle_is_refused(api):
    api.post("birds/describe", bird=TAG, ring="A1", sex="f")
    assert f"A1 is {TAG}'s" in api.post("birds/describe", True, bird=OTHER_TAG, ring="A1")
    api.post("birds/describe", bird=OTHER_TAG, sex="M")
    assert "sex female" in api.post("birds/merge", True, bird=TAG, into=OTHER_TAG)
    first = api.post("birds/merge", bird=TAG, into="Ada")["change"]
    assert "is Ada's" in api.post("birds/tag", True, bird=OTHER_TAG, tag=TAG)
    assert "cannot be merged" in api.post("birds/merge", True, bird="Ada", into="ADA")
    second = api.post("birds/merge", bird="Ada", into="Bea")["change"]
    for number, name in ((first, "Bea"), (second, TAG)):
        api.post(f"changes/{number}/undo")
        assert set(api.get("names")) == {name, OTHER_TAG}
    assert api.get("bird", name=TAG)["ring"] == "A1"
    assert "no change" in api.post(f"changes/{first}/undo", True)


def test_the_pages_follow_a_clock_that_is_put_right(any_study):
    api, wrong = Api(any_study), a_read(5)
    send(
        any_study,
        "oak",
        [wrong.model_copy(update={"stamp": wrong.stamp.model_copy(update={"utc": 5, "synchronised": False})})],
    )
    assert api.get("names") == []
    storing.store_records(
        any_study, "oak", Batch(records=[ClockFix(id=BOOT, stamp=stamp(60), source="server", step=1e9).model_dump()])
    )
    assert api.get("bird", name=TAG)["last_seen"] == wrong.stamp.utc
    assert api.get("stations")["loggers"] == {"oak": 1} and api.get("status")["reads"] == 1


def test_every_route_of_the_api_is_in_the_manual(study):
    manual = (Path(__file__).parents[3] / "docs/pages.md").read_text()
    paths = Api(study).get("openapi.json")["paths"]
    assert len(paths) > 20 and [path for path in paths if f"`{path.removeprefix('/api/')}`" not in manual] == []


@pytest.mark.parametrize(
    ("beat", "away", "totals", "offline", "expected"),
    [
        ({}, 0, {"last_read": -3600}, False, []),
        ({}, 7200, {}, False, [("silent", True)]),
        ({}, 30 * DAY, {"last_read": -30 * DAY}, True, []),
        (
            {"parts": {"clock": "not known", "recorder": "it gives dead silence"}},
            0,
            {},
            False,
            [("microphone", True), ("clock", False)],
        ),
        ({}, 0, {"last_read": -2 * DAY, "untagged": 300}, False, [("reader", True)]),
        ({}, 0, {"last_read": -2 * DAY}, False, [("reader", False)]),
        ({"days_left": 5}, 0, {}, True, [("disk", False)]),
    ],
)
def test_alerts(beat, away, totals, offline, expected):
    station = Station("oak", "", False, -away, a_heartbeat(**{"parts": {"reader": None}} | beat), 0, None, None, 0, 0)
    found = alerts_of(station, StationTotals(**totals), None, offline, AlertSettings(), 0)
    assert [(alert.about, alert.urgent) for alert in found] == expected


def test_a_webhook_hears_once_of_each_alert_and_of_its_end_though_it_fails_at_first(study, tmp_path):
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if heard[1:] else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        study = with_settings(
            study, alerts=AlertSettings(webhook=f"http://127.0.0.1:{hook.server_port}/", silent_minutes=0.01)
        )
        add_station(study, "oak", offline=True)
        storing.store_heartbeat(study, "oak", a_heartbeat(parts={"recorder": "dead <!channel> @everyone"}))
        with running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"):
            wait_for(lambda: len(heard) == 2)
            time.sleep(1.5)
            storing.store_heartbeat(study, "oak", a_heartbeat())
            wait_for(lambda: len(heard) == 3)
        hook.shutdown()
    assert heard[0] == heard[1] and heard[1]["alerts"][0]["about"] == "microphone"
    assert not set("<@") & set(heard[1]["text"]) and heard[2]["ended"] == ["oak: microphone"]
