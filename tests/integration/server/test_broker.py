"""Both brokers, as the study sets them up, with `ringless serve` behind them."""

import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.faults import launch
from benchmarks.faults.vanishing import vanished_station
from ringless_server.demo.processes import running
from ringless_server.fleet import mosquitto
from ringless_server.fleet.credentials import add_station, server_access
from ringless_shared.protocol import messages
from ringless_shared.protocol.link import Link
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings
from scaffold import make_study, wait_for


def _access(study, name):
    return settings.load(StationSettings, add_station(study, name)).broker


def _hear(*links, seconds=1.0):
    heard, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        heard += [message for link in links for message in link.poll(0.02)]
    return heard


def _connected(access, topic):
    link = Link(access, topic)
    wait_for(lambda: list(link.poll(0.05)) or link.ready)
    return link


def _is_answered(link, name):
    link.send(messages.up(name, "records"), b'{"records": []}')
    return messages.down(name, "receipt") in dict(_hear(link, seconds=0.3))


@pytest.fixture(scope="module", params=["embedded", "mosquitto"])
def served(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    study, options = make_study(folder / "study"), []
    with ExitStack() as stack:
        if request.param == "mosquitto":
            if not shutil.which("mosquitto"):
                pytest.skip("Mosquitto is not installed")
            mosquitto.write_files(study)
            broker = stack.enter_context(
                subprocess.Popen(["mosquitto", "-c", study.folder / "mosquitto/mosquitto.conf"])
            )
            stack.callback(broker.terminate)
            options = ["--no-broker"]
        stack.enter_context(running("ringless_server", "serve", *options, "--study", study.folder, log=folder / "log"))
        _connected(server_access(study), messages.up("+", "+")).close()
        yield study


def test_a_station_needs_its_password_and_the_studys_certificate(served, tmp_path, caplog):
    access = _access(served, "ash")
    other = make_study(tmp_path / "other").keys.authority
    wrong = [
        Link(access.model_copy(update=change), messages.down("ash", "+"))
        for change in ({"password": "guess"}, {"authority": other}, {"tls": False}, {"username": "", "password": ""})
    ]
    _hear(*wrong)
    assert not any(link.connections for link in wrong)
    assert "refused ash" in caplog.text
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text
    assert _connected(access, messages.down("ash", "+")).ready


def test_a_station_keeps_to_its_own_topics(served):
    oak, elm = _access(served, "oak"), _access(served, "elm")
    watcher = _connected(server_access(served), messages.up("+", "+"))
    link, spy = _connected(oak, messages.down("oak", "+")), Link(elm, messages.down("+", "+"))
    link.send(messages.up("elm", "held"), b"forged")
    link.send(messages.up("oak", "held"), b"own")

    dying = Client(CallbackAPIVersion.VERSION2)
    dying.username_pw_set(oak.username, oak.password)
    context = ssl.create_default_context(cadata=oak.authority)
    context.check_hostname = False
    dying.tls_set_context(context)
    dying.will_set(messages.up("elm", "held"), b"forged by will")
    dying.connect("127.0.0.1", oak.port)
    wait_for(lambda: dying.loop(0.05) or dying.is_connected())
    dying.socket().shutdown(socket.SHUT_RDWR)

    assert _hear(watcher, link, spy) == [(messages.up("oak", "held"), b"own")]
    link.send(messages.down("elm", "resend"), b"forged")
    watcher.send(messages.down("oak", "time"), b"for oak")
    assert (_hear(link), _hear(spy)) == ([(messages.down("oak", "time"), b"for oak")], [])


def test_a_malformed_or_oversized_message_is_set_aside_and_the_server_goes_on(served):
    link = _connected(_access(served, "yew"), messages.down("yew", "+"))
    wait_for(lambda: _is_answered(link, "yew"))
    for kind, junk in (("records", b"[" * 100_000), ("chunk", b"junk"), ("..", b"x"), ("records", bytes(3_000_000))):
        link.send(messages.up("yew", kind), junk)
    wait_for(lambda: _is_answered(link, "yew"))
    reasons = " ".join(file.read_text() for file in (served.folder / "refused" / "yew").glob("*.reason"))
    assert all(cause in reasons for cause in ("Invalid JSON", "chunk was damaged", "no kind", "limit is 2000000"))

    link.send(messages.up("yew", "records"), bytes(20_000_000))
    wait_for(lambda: _is_answered(link, "yew") and link.connections == 2)


def test_a_revoked_station_is_thrown_out_and_only_its_new_card_gets_in(served, ringless):
    stolen = _connected(old := _access(served, "box"), messages.down("box", "+"))
    wait_for(lambda: _is_answered(stolen, "box"))
    ringless("station", "revoke", "box", "--study", served.folder)
    wait_for(lambda: _hear(stolen, seconds=0.1) or "refused" in stolen.problem)
    assert "Station box: revoked" in ringless("status", "--study", served.folder)

    ringless("station", "renew", "box", "--study", served.folder)
    new = settings.load(StationSettings, served.folder / "stations/box.toml").broker
    link, thief = _connected(new, messages.down("box", "+")), Link(old, messages.down("box", "+"))
    wait_for(lambda: _is_answered(link, "box"))
    wait_for(lambda: _hear(thief, seconds=0.1) or "refused" in thief.problem)
    assert not thief.connections


def test_a_station_that_vanishes_is_dropped_and_the_broker_goes_on(study, tmp_path):
    (clock := tmp_path / "clock").write_bytes(bytes(8))
    command = [sys.executable, launch.__file__, clock, "", "ringless_server", "broker", "--study", study.folder]
    oak, elm = _access(study, "oak"), _access(study, "elm")
    with ExitStack() as stack:
        broker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
        stack.callback(broker.kill)
        watcher, link = (
            _connected(server_access(study), messages.up("+", "+")),
            _connected(elm, "ringless/1/elm/down/+"),
        )
        # It is silent past its keep-alive; its socket times out; its queue passes the limit.
        for keep_alive, unread_bytes in ((2, 0), (600, 4_000_000), (600, 20_000_000)):
            with vanished_station(study, oak, broker.pid, keep_alive, unread_bytes) as dropped:
                wait_for(lambda: time.sleep(0.1) or dropped(), 30)
        link.send(messages.up("elm", "held"), b"still here")
        assert wait_for(lambda: _hear(watcher, link, seconds=0.1)) == [(messages.up("elm", "held"), b"still here")]
        assert (watcher.connections, link.connections) == (1, 1)
        broker.kill()
        assert b"Traceback" not in broker.stderr.read()


def test_a_client_cannot_evict_another_by_giving_its_client_id(study, tmp_path):
    def client(access):
        mqtt = Client(CallbackAPIVersion.VERSION2, client_id="same")
        mqtt.username_pw_set(access.username, access.password)
        mqtt.tls_set_context(ssl.create_default_context(cadata=access.authority))
        mqtt.connect("127.0.0.1", access.port)
        wait_for(lambda: mqtt.loop(0.05) or mqtt.is_connected())
        return mqtt

    oak, elm, heard = _access(study, "oak"), _access(study, "elm"), []
    with running("ringless_server", "broker", "--study", study.folder, log=tmp_path / "log"):
        server, first = _connected(server_access(study), messages.up("+", "+")), client(oak)
        first.on_message = lambda _client, _data, message: heard.append(message.payload)
        first.subscribe(messages.down("oak", "+"))
        assert not client(elm.model_copy(update={"password": "guess"})).is_connected()
        assert client(elm).is_connected()
        wait_for(lambda: server.send(messages.down("oak", "time"), b"noon") or first.loop(0.05) or heard)
        assert heard[0] == b"noon"


def test_a_study_is_served_once(served, ringless):
    assert "already being served" in ringless("serve", "--study", served.folder, fails=True)
