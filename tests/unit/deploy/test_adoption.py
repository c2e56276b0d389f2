"""A station's file on the boot partition."""

import tomllib
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from ringless_deploy.adoption import PROBLEM, adopt
from ringless_server.study.settings import EmbeddedBroker
from scaffold import with_settings

WIFI = ["--wifi", 'Hut "1"; rm', "--wifi-password", "correct horse", "--country", "nz"]


@pytest.fixture
def card(study, ringless, tmp_path):
    study = with_settings(study, broker=EmbeddedBroker(addresses=["192.0.2.7"]))
    ringless("station", "add", "oak", *WIFI, "--address", "laptop.local", "--study", study.folder)
    card = SimpleNamespace(boot=tmp_path / "boot", text=(study.folder / "stations/oak.toml").read_text(), writes=0)
    card.boot.mkdir()

    def start():
        def writable():
            card.writes += 1
            return nullcontext()

        return adopt(card.boot, tmp_path / "etc/station.toml", writable)

    card.start = start
    return card


def test_a_file_from_notepad_is_taken_and_loses_its_secrets(card):
    file = card.boot / "Oak.TOML.txt"
    file.write_text(card.text, encoding="utf-8-sig", newline="\r\n")
    (card.boot / "._oak.toml").write_bytes(b"\0\5\x16\7")
    settings, problem = card.start()
    assert problem is None and settings.broker.hosts == ["192.0.2.7", "laptop.local"]
    assert (settings.wifi.name, settings.wifi.password, settings.wifi.country) == ('Hut "1"; rm', "correct horse", "NZ")
    assert settings.broker.authority == tomllib.loads(card.text)["broker"]["authority"]
    assert not any(secret in file.read_text() for secret in ("correct horse", settings.broker.password))
    assert (card.start(), card.writes) == ((settings, None), 1)

    file.write_text(file.read_text().replace("rotation = 0", "rotation = 180"))
    edited, _ = card.start()
    assert (edited.camera.rotation, edited.wifi, edited.broker) == (180, settings.wifi, settings.broker)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rotation = 0", "rotation = 45", "camera.rotation"),
        ("rotation", "rotaton", "no such name"),
        ('"correct horse"', "“correct horse”", "straight quotes"),
        ("correct horse", "horse", "8 to 63"),
        ('"NZ"', '"UK"', "GB"),
        ("192.0.2.7", "127.0.0.1", "the station itself"),
        ('"tag"', '"listening"', "latitude"),
        ('"tag"', '"sensor"', "sensor under [pins]"),
        ('"tag"', '"enclosure"', "individual"),
        ("offline = false", 'ssh_key = "-----BEGIN OPENSSH PRIVATE KEY-----"', ".pub"),
        ("[camera]", '[[reader]]\nport = "/dev/ttyUSB1"\n[camera]', "in_view"),
        ('\nname = "oak"', '\nname = "elm"', "holds the data of station oak"),
    ],
)
def test_a_mistake_is_explained_beside_the_file_and_the_old_settings_stay(card, old, new, cause):
    (card.boot / "oak.toml").write_text(card.text)
    before, _ = card.start()
    (card.boot / "oak.toml").write_text(card.text.replace(old, new))
    assert card.start()[0] == before
    explained = (card.boot / PROBLEM).read_text()
    assert cause in explained and "earlier settings" in explained and "horse" not in explained
    (card.boot / "oak.toml").write_text(card.text)
    assert card.start() == (before, None) and not (card.boot / PROBLEM).exists()


def test_no_file_two_files_and_another_encoding(card):
    assert "no settings file" in card.start()[1]
    (card.boot / "oak.toml").write_text(card.text, encoding="utf-16")
    assert "Save it again as UTF-8" in card.start()[1]
    (card.boot / "elm.toml").write_text(card.text)
    assert "elm.toml, oak.toml" in card.start()[1]
    assert "not collecting" in (card.boot / PROBLEM).read_text()


def test_a_study_on_every_interface_lists_no_loopback(study, ringless):
    study = with_settings(study, broker=EmbeddedBroker())
    assert "replay" not in ringless("station", "add", "oak", "--study", study.folder)
