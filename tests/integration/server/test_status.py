import uuid

import pytest

from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import history
from ringless_server.fleet.orders import serial_for
from ringless_server.fleet.roster import station_called
from ringless_server.ingest import storing
from ringless_server.monitoring.status import is_served
from ringless_shared.protocol.messages import Refusal
from ringless_shared.records import Bird, Identification
from scaffold import a_heartbeat, a_picture, a_read, send

BEAT = a_heartbeat(running="old", received="old")


@pytest.fixture
def study(any_study):
    return any_study


def test_tagged_pictures_with_no_bird_found_ask_for_boxes(study, ringless):
    add_station(study, "oak")
    storing.store_heartbeat(study, "oak", BEAT)
    for number in range(30):
        picture = a_picture(2 * number, b"x")
        if number < 20:  # The others were taken just after the bird had left.
            send(study, "oak", [a_read(2 * number + 0.3)])
        birds = (Bird(box=(0, 0, 1, 1), found=1, verdict=None),) * (number < 10)
        send(
            study, "oak", [picture, Identification(id=uuid.uuid4().hex, picture=picture.id, bundle="old", birds=birds)]
        )
    assert "no bird found in 50% of its latest tagged pictures. Draw boxes" in ringless(
        "status", "--study", study.folder
    )


def test_a_deploy_shows_who_refused_and_who_is_away(trained, ringless, monkeypatch):
    for name in ("oak", "elm"):
        add_station(trained, name)
    name = next(trained.bundles.glob("0*")).name

    def oak_refuses(study):
        """A refusal counts only in answer to the newest order, so it must come while the command waits."""
        with study.store.connect() as connection:
            oak, (deployment,) = station_called(connection, "oak"), history(connection)
        answer = {"serial": serial_for(study, oak, deployment), "refusal": Refusal(bundle=name, reason="too large")}
        storing.store_heartbeat(study, "oak", BEAT.model_copy(update=answer))
        return is_served(study)

    monkeypatch.setattr("ringless_server.monitoring.status.is_served", oak_refuses)
    text = ringless("deploy", "--study", trained.folder)
    assert f"oak runs old (refused {name}: too large)" in text
    assert f"elm runs none ({name} follows when it connects)" in text
    assert "only while `ringless serve` runs" in text
