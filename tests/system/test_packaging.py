"""A station installed from the wheel, on this Python and on Raspberry Pi OS's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from ringless_server.demo.processes import running
from ringless_server.evaluation.score import score_replays
from ringless_server.fleet.credentials import add_station
from ringless_server.registry.bundles import choose_bundle

PROJECT = Path(__file__).parents[2]
STATION_PYTHON, STATION_NUMPY = "3.13", "numpy==2.2.4"
"""Those of Raspberry Pi OS Trixie."""

IMPORT_EVERY_MODULE = """
import importlib, pkgutil
for package in ("ringless_shared", "ringless_device", "ringless_deploy"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def _run(*command, folder, fails=False):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert bool(result.returncode) == fails, result.stderr
    return result.stderr if fails else result.stdout


def _station_python(folder):
    """None if this machine lacks it."""
    search = [find_uv_bin(), "python", "find", "--no-project", STATION_PYTHON]
    return subprocess.run(search, cwd=folder, capture_output=True, text=True).stdout.strip() or None


def test_the_next_test_runs_on_the_stations_own_python(tmp_path):
    if not (python := _station_python(tmp_path)) and not os.environ.get("CI"):
        pytest.skip(f"Python {STATION_PYTHON} is not installed; `uv python install {STATION_PYTHON}` gets it")
    assert f"Python {STATION_PYTHON}." in _run(python, "--version", folder=tmp_path)


def test_a_station_installed_from_the_wheel_runs_a_bundle_without_torch(trained, seasons, ringless, tmp_path):
    def run(*command, fails=False):
        return _run(*command, folder=tmp_path, fails=fails)

    uv, python, pins = find_uv_bin(), _station_python(tmp_path), tmp_path / "pins.txt"
    run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, PROJECT)
    (wheel,) = tmp_path.glob("*.whl")
    contents = run(sys.executable, "-m", "zipfile", "--list", wheel)
    assert all(part in contents for part in ("templates/report.html", "migrations/versions/0001"))
    assert all(part in contents for part in ("rootfs/appliance/etc/fstab", "systemd/station/ringless-station.target"))
    pinned = (PROJECT / "requirements/pins.txt").read_text().splitlines()
    pins.write_text("\n".join(STATION_NUMPY if python and pin.startswith("numpy==") else pin for pin in pinned))
    run(uv, "venv", "--python", python or sys.executable, "pi")
    run(uv, "pip", "install", "--python", "pi", "--constraints", pins, f"{wheel}[device]")
    assert "torch" not in run(uv, "pip", "list", "--python", "pi")
    run("pi/bin/python", "-c", IMPORT_EVERY_MODULE)

    later = seasons / "later"
    options = ["--settings", add_station(trained, "oak"), "--data", "card", "--truth", "truth.csv", "--no-tags"]
    options += ["--empty", later / "empty.jpg", "--await-bundle"]
    ringless("deploy", choose_bundle(trained, None).name, "--study", trained.folder)
    with running("ringless_server", "serve", "--study", trained.folder, log=tmp_path / "log"):
        run("pi/bin/ringless-station", "replay", later / "list.csv", *options)
    assert score_replays(trained, [tmp_path / "truth.csv"])[1].named_rightly >= 7
    assert "[server] extra" in run("pi/bin/ringless", "init", fails=True)
