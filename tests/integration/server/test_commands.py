import subprocess
import sys
from pathlib import Path

import pytest


def test_a_new_study_from_init_to_status(ringless, tmp_path, monkeypatch):
    ringless("init", tmp_path / "my study", "--address", "192.0.2.1")
    monkeypatch.chdir(tmp_path / "my study")
    assert "No stations yet" in ringless("status")
    assert "names no Wi-Fi" in ringless("station", "add", "oak")
    assert "Station oak: never seen" in ringless("status")


def test_help_sorts_every_command_by_task_and_the_version_is_the_changelogs(ringless):
    said = ringless("--help")
    assert "Start here" in said and "Commands" not in said
    assert f"## {ringless('--version')}" in (Path(__file__).parents[3] / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["init", "."], "already holds a study"),
        (["init", "other", "--timezone", "Mars/Olympus"], "not a time zone"),
        (["station", "add", "../oak"], "letters, digits"),
        (["station", "add", "OAK"], "already a station"),
        (["status", "--study", "nowhere"], "not a study"),
        (["identify", ".", "--csv", "out.csv"], "no bundle yet"),
        (["deploy", "7"], "no bundle 7"),
        (["rollback"], "none to go back to"),
        (["import", "pictures", "missing.csv"], "does not exist"),
        (["retrain"], "needs 2 birds"),
        (["retrain", "--only", "finder"], "no whole pictures"),
        (["retrain", "--weights", "missing.pt"], "does not exist"),
        (["name", "1", "Bob"], "no candidate 1"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, study, ringless, monkeypatch):
    monkeypatch.chdir(study.folder)
    ringless("station", "add", "oak")
    (line,) = ringless(*arguments, fails=True).splitlines()
    assert cause in line


def test_a_slip_in_the_settings_is_named(study, ringless):
    file = study.folder / "ringless.toml"
    file.write_text(file.read_text().replace("masked", "maskd"))
    assert "sight.maskd: no such name" in ringless("status", "--study", study.folder, fails=True)


@pytest.mark.parametrize(
    "module", ["cli", "monitoring.status", "serve", "inference.identify", "inference.strangers", "training.enrol"]
)
def test_commands_that_do_not_train_do_not_load_torch(module):
    subprocess.run(
        [sys.executable, "-c", f"import sys, ringless_server.{module}; sys.exit('torch' in sys.modules)"], check=True
    )
