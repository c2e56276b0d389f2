"""The daemons under a service manager, the doctor, and the pins."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from types import SimpleNamespace

import pytest

from ringless_device.daemons import health, timekeeper
from ringless_device.daemons.daemon import NOT_NEEDED, next_delay
from ringless_device.daemons.pins import Pins, flashes
from ringless_device.diagnostics.doctor import Doctor
from ringless_device.simulated.reader import SimulatedReader
from ringless_device.storage.journal import Journal
from ringless_device.storage.locks import hold, is_held
from ringless_server.demo.processes import running
from ringless_server.fleet.credentials import add_station
from ringless_server.monitoring.status import station_statuses
from ringless_server.registry.bundles import choose_bundle
from scaffold import OTHER_TAG, TAG, a_read, a_station, stamp, wait_for, write_noise

STATION = [sys.executable, "-m", "ringless_device"]


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """Stands where systemd would, and hears what services tell it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.bind(f"\0ringless-test-{os.getpid()}")
        line.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@ringless-test-{os.getpid()}")
        yield line


def test_a_daemon_and_the_server_say_they_are_ready_and_keep_feeding_the_watchdog(manager, study, tmp_path):
    station = ["ringless_device", "reader", "--settings", add_station(study, "oak"), "--data", tmp_path / "card"]
    with running(*station, log=tmp_path / "log"):
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    with running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"):
        wait_for(lambda: manager.recv(99) == b"READY=1")
        assert manager.recv(99) == b"WATCHDOG=1"


def test_a_daemon_that_is_not_needed_or_cannot_work_says_so(study, tmp_path):
    options = ["--settings", add_station(study, "oak", roles="motion"), "--data", tmp_path / "card"]
    assert subprocess.run([*STATION, "reader", *options]).returncode == NOT_NEEDED
    assert subprocess.run([*STATION, "camera", *options]).returncode == 1
    parts = health.parts(Journal(tmp_path / "card"))
    assert "reader" not in parts and parts["sync"] == "its daemon is not running"
    assert parts["camera"] not in (None, parts["sync"])


def test_restarts_back_off_until_a_run_lasts():
    delays = [0]
    for ran_for in [5] * 8 + [600]:
        delays.append(next_delay(delays[-1], ran_for))
    assert delays == [0, 1, 2, 4, 8, 16, 32, 60, 60, 0]


def _doctor(options, reader=None):
    with subprocess.Popen([*STATION, "doctor", *options], stdout=subprocess.PIPE, text=True) as doctor:
        lines = []
        for line in doctor.stdout:
            lines.append(line)
            if reader and "Hold a tag" in line:
                reader.send(OTHER_TAG)
    return doctor.returncode, "".join(lines)


def test_the_doctor_borrows_the_hardware_of_a_healthy_station_and_gives_it_back(study, tmp_path, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    view, reader = {"simulated": str(write_noise(tmp_path / "view.jpg", 0))}, SimulatedReader(tmp_path / "usb")
    settings = add_station(study, "oak", reader={"port": str(tmp_path / "usb")}, camera=view, reserve_mb=0)
    journal, names = Journal(tmp_path / "card"), ["reader", "camera", "recogniser", "sync"]
    options = ["--settings", settings, "--data", journal.folder]
    with ExitStack() as stack:
        stack.enter_context(running("ringless_server", "serve", "--study", study.folder, log=tmp_path / "log"))
        for name in names:
            stack.enter_context(running("ringless_device", name, *options, log=tmp_path / "log"))

        def all_well():
            beat = station_statuses(study)[0].heartbeat
            return (
                all(is_held(journal.folder, name) for name in names) and beat and not any(beat.parts.values()) and beat
            )

        beat = wait_for(all_well)
        assert set(names) < set(beat.parts) and beat.days_left > 0 and beat.clock and beat.versions["python"]
        code, said = _doctor(options, reader)
        assert code == 0 and f"read {OTHER_TAG}" in said and "the server answers" in said, said
        wait_for(lambda: reader.send(TAG) or journal.counts().get("picture"))
    assert OTHER_TAG not in "".join(record.model_dump_json() for record, _ in journal.undelivered())


def test_the_doctor_names_each_fault(study, tmp_path):
    given = {"roles": ["tag", "listening"], "microphone": {"schedule": "always", "device": "no such one"}}
    options = ["--settings", add_station(study, "oak", reader={"port": str(tmp_path / "usb")}, **given)]
    code, said = _doctor([*options, "--data", tmp_path / "card", "--wait", "1", "--report"])
    faults = {line[6:].split(":")[0] for line in said.splitlines() if line.startswith("FAULT")}
    assert code == 1 and {"daemons", "reader", "camera", "microphone", "broker"} <= faults
    assert "`ringless serve` runs at 127.0.0.1" in said and "ok    bundle: none yet" in said
    assert "FAULT camera" in (tmp_path / "card/report.txt").read_text()


def test_the_doctor_fails_an_offline_station_with_no_rtc(study, tmp_path, monkeypatch):
    monkeypatch.setattr(timekeeper, "RTCS", tmp_path)
    settings, said = a_station(study, roles="motion", offline=True), []
    Doctor(settings, Journal(tmp_path / "card"), 1, said.append).examine()
    (tmp_path / "rtc0").mkdir()
    (tmp_path / "rtc0/since_epoch").write_text("1900000000")
    Doctor(settings, Journal(tmp_path / "card"), 1, said.append).examine()
    first, second = (line for line in said if line[6:].startswith("clock"))
    assert first.startswith("FAULT clock: no source of time") and second.startswith("ok")


def test_the_heartbeat_has_the_temperature_and_the_voltage(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "SYS", tmp_path)
    for name, text in {"thermal/thermal_zone0/temp": "71500\n", "hwmon/hwmon1/in0_lcrit_alarm": "1\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    beat = health.heartbeat(Journal(tmp_path / "card"))
    assert (beat.celsius, beat.under_voltage) == (71.5, True) and "voltage" in beat.parts["power"]


@pytest.fixture
def board(study, tmp_path, gpio):
    board = SimpleNamespace(journal=Journal(tmp_path / "card"), off=[], seconds=0)
    pins = Pins(a_station(study, pins={"low_battery": 6}), board.journal, lambda: board.off.append(board.seconds))

    def run(seconds):
        """The LED's state, twenty times a second."""
        states = []
        for _ in range(int(seconds * 20)):
            board.seconds += 0.05
            pins.step(SimpleNamespace(now=lambda: stamp(board.seconds)))
            states.append(bool(gpio.pin(26).state))
        return states

    board.run = run
    return board


def test_the_led_flashes_the_first_fault_and_then_sleeps_until_the_button_is_pressed(board, gpio):
    board.journal.set_notes(daemons="camera")
    assert sum(after > before for before, after in pairwise(board.run(9.25)[5:])) == 2 * 5
    board.seconds += 1800
    assert not any(board.run(5))
    gpio.pin(16).drive_low()
    board.run(1)
    gpio.pin(16).drive_high()
    board.journal.add(a_read(board.seconds))
    assert all(board.run(0.9))
    with hold(board.journal.folder, "stick"):
        assert all(board.run(4)[20:])
    assert not board.off
    assert [flashes({"card": None}, server) for server in (True, False)] == [1, 2]


def test_with_no_settings_the_led_flickers(tmp_path, gpio):
    pins, states = Pins(None, Journal(tmp_path), lambda: None), []
    for turn in range(20):
        pins.step(SimpleNamespace(now=lambda turn=turn: stamp(turn / 10 + 0.05)))
        states.append(gpio.pin(26).state)
    assert states == [True, False] * 10


def test_a_long_press_or_a_battery_that_stays_low_shuts_down(board, gpio):
    gpio.pin(6).drive_low()
    board.run(20)
    assert health.parts(board.journal)["power"] == "the battery is low"
    gpio.pin(6).drive_high()
    board.run(2)
    gpio.pin(6).drive_low()
    board.run(31)
    assert board.off[0] == pytest.approx(52, abs=0.2)
    gpio.pin(6).drive_high()
    gpio.pin(16).drive_low()
    board.off.clear()
    board.run(4)
    assert board.off[0] == pytest.approx(56, abs=0.2)


def test_a_station_measures_a_bundle(trained, tmp_path):
    command = [sys.executable, "-m", "ringless_device", "bench", "--data", tmp_path / "card"]
    assert "--bundle" in subprocess.run(command, capture_output=True, text=True).stderr
    said = subprocess.check_output([*command, "--bundle", choose_bundle(trained, None)], text=True)
    assert re.search(r"1920 × 1080 with one bird: [1-9]\d* ms", said) and "sound" not in said
