import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from hypothesis import settings

from ringless_models.training_settings import DetectorSettings, FinderSettings, SightSettings, VoiceSettings
from ringless_server.cli import main
from ringless_server.demo.listening import import_last_season
from ringless_server.demo.season import draw_season
from ringless_server.imports.boxes import import_boxes
from ringless_server.imports.pictures import import_pictures
from ringless_server.retrain.pipeline import Options, retrain
from ringless_server.study import Study
from scaffold import KNOWN, STRANGERS, make_study

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study")


@pytest.fixture
def gpio(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", factory := MockFactory())
    yield factory
    factory.reset()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture
def ringless(capsys, monkeypatch):
    """Runs the command as a user would, and by default insists that it succeeds."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ringless", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        output, code = capsys.readouterr(), ending.value.code
        text = output.out + output.err + (code if isinstance(code, str) else "")
        assert bool(code) == fails, text
        return text

    return run


@pytest.fixture(scope="session")
def seasons(tmp_path_factory):
    """Drawn birds: four days at each of two feeders, and a later day with strangers."""
    folder, first = tmp_path_factory.mktemp("seasons"), date(2025, 5, 1)
    for feeder, name in enumerate(("north", "south")):
        draw_season(folder / name, feeder, KNOWN, [first + timedelta(day) for day in range(4)], 3, crowds=0.12)
        listing = folder / name / "list.csv"
        header, *rows = listing.read_text().splitlines()
        listing.write_text("\n".join([f"{header},station", *(f"{row},{name}" for row in rows)]))
    draw_season(folder / "later", 0, [*KNOWN, *STRANGERS], [first + timedelta(20)], 3)
    return folder


@pytest.fixture(scope="session")
def _trained_once(seasons, tmp_path_factory):
    finder, sight = FinderSettings(size=192, steps=220, teacher="none"), SightSettings(size=64, steps=300)
    study = make_study(tmp_path_factory.mktemp("trained") / "study", finder=finder, sight=sight)
    import_pictures(study, [seasons / name / "list.csv" for name in ("north", "south")])
    import_boxes(study, [seasons / name / "outlines.json" for name in ("north", "south")])
    retrain(study, Options())
    study.store.dispose()
    return study.folder


@pytest.fixture
def trained(_trained_once, tmp_path):
    """A study of its own with one real bundle, trained on the drawn birds."""
    return Study(Path(shutil.copytree(_trained_once, tmp_path / "trained")))


@pytest.fixture(scope="session")
def _heard_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heard")
    study = make_study(folder / "study", detector=DetectorSettings(steps=200), voice=VoiceSettings(steps=260))
    import_last_season(study, folder / "last-season")
    retrain(study, Options())
    study.store.dispose()
    return study.folder


@pytest.fixture
def heard(_heard_once, tmp_path):
    """A study of its own with a real detector and voice model, trained on simulated birds 1 to 12."""
    return Study(Path(shutil.copytree(_heard_once, tmp_path / "heard")))
