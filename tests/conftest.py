import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from hypothesis import settings

from benchmarks.harness import copy_of
from ringless_server.cli import main
from ringless_server.study.folder import Study
from scaffold import KNOWN, STRANGERS, make_study

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study")


@pytest.fixture(scope="session")
def postgres():
    """Makes an empty schema on a server of the tests' own, and returns its URL."""
    programs = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]), None)
    if not (initdb := shutil.which("initdb", path=programs)):
        pytest.skip("PostgreSQL is not installed")
    who = {"user": "nobody"} if os.getuid() == 0 else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if who:
            shutil.chown(folder, "nobody")
        run = partial(subprocess.run, check=True, cwd=folder, stdout=subprocess.DEVNULL, **who)
        run([initdb, "--no-sync", "--username", "ringless", "--auth", "trust", "--encoding", "UTF8", "data"])
        control = [Path(initdb).with_name("pg_ctl"), "--pgdata", "data", "--log", "log", "--wait"]
        run([*control, "--options", f"-k {folder} -h '' -F", "start"])

        def new_database():
            """A whole database for each test would write 15 MB."""
            name, url = f"study_{uuid.uuid4().hex}", f"postgresql://ringless@/postgres?host={folder}"
            run([Path(initdb).with_name("psql"), url, "--command", f"CREATE SCHEMA {name}"])
            return f"{url}&options=-csearch_path%3D{name}"

        yield new_database
        run([*control, "--mode", "immediate", "stop"])


@pytest.fixture(params=["sqlite", "postgresql"])
def any_study(request, tmp_path):
    study = make_study(
        tmp_path / "study", database=request.getfixturevalue("postgres")() if request.param != "sqlite" else None
    )
    yield study
    study.store.dispose()


def _once(tmp_path_factory, name, make):
    """A folder that is made once, though the tests run in several processes.

    With RINGLESS_TEST_CACHE set to a folder, it is kept there for later runs, until you delete it.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = Path(os.environ.get("RINGLESS_TEST_CACHE", shared)).absolute() / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


@pytest.fixture
def seed():
    """For the tests that really train. They must pass whatever RINGLESS_TEST_SEED is."""
    return int(os.environ.get("RINGLESS_TEST_SEED", 0))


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


def _draw_seasons(folder):
    from constructed.pictures import draw_season

    first = date(2025, 5, 1)
    for feeder, name in enumerate(("north", "south")):
        draw_season(folder / name, feeder, KNOWN, [first + timedelta(day) for day in range(4)], 3, crowds=0.12)
        listing = folder / name / "list.csv"
        header, *rows = listing.read_text().splitlines()
        listing.write_text("\n".join([f"{header},station", *(f"{row},{name}" for row in rows)]))
    draw_season(folder / "later", 0, [*KNOWN, *STRANGERS], [first + timedelta(20)], 3)


@pytest.fixture(scope="session")
def seasons(tmp_path_factory):
    """Birds from `constructed.pictures`: four days at each of two feeders, and a later day with strangers."""
    return _once(tmp_path_factory, "seasons", _draw_seasons)


@pytest.fixture
def constructed():
    """During this test, a retrain in this process skips the training and exports constructed models."""
    from constructed.models import in_place_of_training

    with in_place_of_training():
        yield


@pytest.fixture(scope="session")
def _trained_once(seasons, tmp_path_factory):
    def make(folder):
        from constructed.studies import make_seeing

        make_seeing(folder, seasons)

    return _once(tmp_path_factory, "trained-once", make) / "study"


@pytest.fixture
def trained(_trained_once, tmp_path):
    """A study of its own, whose bundle has a constructed finder and sight model and knows birds 1 to 9."""
    return copy_of(Study(_trained_once), tmp_path / "trained")


@pytest.fixture(scope="session")
def _heard_once(tmp_path_factory):
    def make(folder):
        from constructed.studies import make_hearing

        make_hearing(folder)

    return _once(tmp_path_factory, "heard-once", make) / "study"


@pytest.fixture
def heard(_heard_once, tmp_path):
    """A study of its own, whose bundle has a constructed detector and voice model and knows birds 1 to 12."""
    return copy_of(Study(_heard_once), tmp_path / "heard")
