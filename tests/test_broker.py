import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ringless_device.journal import Journal
from ringless_server import schema
from ringless_server.demo.processes import free_ports, running
from ringless_server.stations import add_station, server_access
from ringless_shared import messages, settings
from ringless_shared.link import Link
from ringless_shared.settings import BrokerAccess
from ringless_shared.station_settings import StationSettings
from scaffold import a_picture, make_study, rows, wait_for, with_settings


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


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    study = make_study(folder / "study")
    with running("ringless_server", "serve", "--study", study.folder, log=folder / "log"):
        _connected(server_access(study), messages.up("+", "+")).close()
        yield study


def test_a_station_needs_its_password_and_the_studys_certificate(served, tmp_path, caplog):
    access = _access(served, "ash")
    other = make_study(tmp_path / "other").keys.authority
    wrong = [
        Link(access.model_copy(update=change), messages.down("ash", "+"))
        for change in ({"password": "guess"}, {"authority": other})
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

    assert _hear(watcher, link, spy, seconds=2) == [(messages.up("oak", "held"), b"own")]
    assert not spy.ready


def test_a_malformed_message_is_set_aside_and_the_server_goes_on(served):
    link = _connected(_access(served, "yew"), messages.down("yew", "+"))

    def answered():
        link.send(messages.up("yew", "records"), b"[" * 100_000)
        link.send(messages.up("yew", "chunk"), b"junk")
        link.send(messages.up("yew", "records"), b'{"records": []}')
        return _hear(link, seconds=0.3)

    assert wait_for(answered)[0][0] == messages.down("yew", "receipt")
    assert list((served.folder / "refused" / "yew").glob("*.reason"))


def test_the_api_answers_only_to_its_own_name(served, ringless):
    add_station(served, "fir")
    url = f"http://127.0.0.1:{served.settings.api_port}/api/status"
    assert "fir" in [station["name"] for station in httpx.get(url, trust_env=False).json()["stations"]]
    assert httpx.get(url, headers={"Host": "elsewhere.example"}, trust_env=False).status_code == 400
    assert "already being served" in ringless("serve", "--study", served.folder, fails=True)


@pytest.mark.skipif(not shutil.which("mosquitto"), reason="Mosquitto is not installed")
def test_a_study_can_use_mosquitto_with_the_shipped_acl(study, tmp_path):
    (port,) = free_ports(1)
    outside = BrokerAccess(hosts=["127.0.0.1"], port=port, username=messages.SERVER_USER, password="secret", tls=False)
    study = with_settings(study, external_broker=outside)
    oak, passwords = _access(study, "oak"), tmp_path / "passwords"
    passwords.write_text(f"{outside.username}:secret\noak:{oak.password}\n")
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    acl = Path(__file__).parents[1] / "deploy" / "mosquitto.acl"
    # `user root` only keeps a broker started by root from giving up its right to read these files.
    (tmp_path / "conf").write_text(f"user root\nlistener {port} 127.0.0.1\npassword_file {passwords}\nacl_file {acl}\n")
    journal, content = Journal(tmp_path / "card"), bytes(range(256)) * 1000
    journal.add_picture(a_picture(0, content), content)
    station = ["--settings", study.folder / "stations" / "oak.toml", "--data", journal.folder]
    with subprocess.Popen(["mosquitto", "-c", tmp_path / "conf"]) as broker:
        try:
            with (
                running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"),
                running("ringless_device", "sync", *station, log=tmp_path / "log"),
            ):
                wait_for(lambda: journal.backlog()[0] == 0)
        finally:
            broker.terminate()
    (row,) = rows(study, schema.pictures)
    assert (study.media / row.path).read_bytes() == content
