"""What raises an alert, and how it reaches a webhook, ntfy and email. The services are stand-ins on this machine."""

import email.policy
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import StreamRequestHandler, TCPServer

import pytest

from ringless_server.fleet.credentials import add_station, renew_station, revoke_station
from ringless_server.fleet.deployments import history
from ringless_server.fleet.roster import stations_of, update_station
from ringless_server.ingest import storing
from ringless_server.study.settings import AlertSettings
from ringless_server.web.dashboard import Dashboard
from scaffold import a_heartbeat, a_picture, a_read, send, with_settings


@pytest.fixture
def listen():
    servers = []

    def start(server):
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{server.server_address[1]}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def _hook(heard, status=lambda: 200):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(code := status())
            heard.extend([body] if code == 200 else [])
            self.end_headers()

    return HTTPServer(("127.0.0.1", 0), Hook)


def _mail_server(heard):
    class Smtp(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    heard.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    return TCPServer(("127.0.0.1", 0), Smtp)


def _alerts(dashboard):
    """As the server does it in the background."""
    dashboard.refresh()
    with dashboard.study.store.connect() as connection:
        stations, deployments = stations_of(connection), history(connection)
    dashboard.notifier.tell(alerts := dashboard.alerts(stations, deployments), stations)
    return {alert.key: alert for alert in alerts}


def _hours_ago(study, name, column, hours):
    with study.store.begin() as connection:
        update_station(connection, name, **{column: time.time() - 3600 * hours})


def test_a_station_never_heard_from_and_a_reader_that_never_worked(study):
    for name in ("ash", "elm", "fir", "oak"):
        add_station(study, name)
    for name in ("elm", "fir", "oak"):
        storing.store_heartbeat(study, name, a_heartbeat(parts={"reader": None}))
    dashboard = Dashboard(study)
    assert _alerts(dashboard) == {}
    for name, hours in (("ash", 2), ("elm", 25), ("fir", 25)):
        _hours_ago(study, name, "issued", hours)
    send(study, "fir", [a_read(time.time() - a_read(0).stamp.utc)])
    visitors = [(a_picture(second, content := bytes([second]), tag=None), content) for second in range(20)]
    send(study, "oak", [picture for picture, _ in visitors], visitors)
    alerts = _alerts(dashboard)
    assert {key: alert.urgent for key, alert in alerts.items()} == {
        "ash: silent": False,
        "elm: reader": False,
        "oak: reader": True,
    }
    assert "never been heard" in alerts["ash: silent"].text and "never read a tag" in alerts["oak: reader"].text


def test_an_alert_is_said_to_have_ended_only_on_evidence(study, listen):
    heard = []
    study = with_settings(study, alerts=AlertSettings(webhook=f"http://{listen(_hook(heard))}/"))
    for name in ("elm", "oak"):
        add_station(study, name)
        storing.store_heartbeat(study, name, a_heartbeat(parts={"camera": "no picture"}))
        _hours_ago(study, name, "last_seen", 2)
    dashboard = Dashboard(study)
    assert len(_alerts(dashboard)) == 4
    renew_station(study, "oak")
    assert "oak: silent" in _alerts(dashboard) and len(heard) == 1
    revoke_station(study, "elm")
    _alerts(dashboard)
    assert heard[1]["ended"] == ["elm: camera", "elm: silent"] and "well again" not in heard[1]["text"]
    storing.store_heartbeat(study, "oak", a_heartbeat())
    assert _alerts(dashboard) == {} and heard[2]["text"] == "oak: camera is well again.\noak: silent is well again."


def test_long_alerts_arrive_whole_everywhere_and_a_failing_service_repeats_nothing_to_the_others(study, listen):
    posts, pushes, mails, statuses = [], [], [], [500]
    ntfy = f"ntfy://{listen(_hook(pushes, lambda: statuses[-1]))}/birds?mode=private&image=no"
    mail = f"mailto://{listen(_mail_server(mails))}?from=ringless@example.org&to=team@example.org&format=text"
    settings = AlertSettings(webhook=f"http://{listen(_hook(posts))}/", notify=[ntfy, mail, "nonsense"])
    faults = {f"part{number}": f"fault {number} " + "word " * 190 + "end" for number in range(3)}
    add_station(study, "oak")
    storing.store_heartbeat(study, "oak", a_heartbeat(parts=faults))
    _alerts(dashboard := Dashboard(with_settings(study, alerts=settings)))
    assert [alert.about for alert in dashboard.notifier.faults()] == [f"address {n} of alerts.notify" for n in (1, 3)]
    statuses.append(200)
    dashboard.notifier.destinations[1].retry_at = 0
    _alerts(dashboard)
    assert [len(post["alerts"]) for post in posts] == [1, 1, 1] and all(len(post["content"]) <= 2000 for post in posts)
    for texts in (
        [post["content"] for post in posts],
        [push["message"] for push in pushes],
        [mail.get_content() for mail in mails],
    ):
        assert [" ".join(texts).count(fault[1:]) for fault in faults.values()] == [1, 1, 1]
