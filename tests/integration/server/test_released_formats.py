"""What earlier releases stored opens whole. The formats are spelt out here, so they cannot drift with the code."""

import json
import sqlite3
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, text

from ringless_device.storage.journal import Journal
from ringless_server.db import schema
from ringless_server.db.store import MIGRATIONS
from ringless_server.fleet.deployments import deployed
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.protocol.bundle import read_manifest
from ringless_shared.protocol.messages import Offer
from ringless_shared.protocol.stick import Visited
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings
from scaffold import BOOT, TAG, a_picture, a_read, rows, stamp

JOURNAL_1 = """
CREATE TABLE records (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, body TEXT NOT NULL,
    received INTEGER NOT NULL DEFAULT 0,
    file TEXT CHECK (file IN ('unsent', 'delivered', 'refused', 'deleted', 'lost')),
    unrecognised INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
INSERT INTO notes VALUES ('running', '0001-abcdef');
PRAGMA user_version = 1;
"""


@contextmanager
def _old_database(folder, schema_number):
    with create_engine(f"sqlite:///{folder}/study.sqlite").begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, schema_number)
        yield connection


def test_a_journal_of_format_1(tmp_path):
    read, picture = a_read(1), a_picture(2, b"jpeg")
    with sqlite3.connect(tmp_path / "journal.sqlite") as old:
        old.executescript(JOURNAL_1)
        old.execute(
            "INSERT INTO records VALUES (1, ?, 'read', ?, 0, NULL, 0)",
            (read.id, read.model_dump_json(exclude={"reader", "in_view"})),
        )
        old.execute(
            "INSERT INTO records VALUES (2, ?, 'picture', ?, 1, 'unsent', 1)",
            (picture.id, picture.model_dump_json(exclude={"individual"})),
        )
    journal = Journal(tmp_path)
    assert (journal.unsent_records(9), journal.unsent_files(9)) == ([read], [picture])
    assert (journal.note("running"), journal.last_read()) == ("0001-abcdef", read)
    journal.add_sound(b"flac", False, purpose="recording", stamp=stamp(3), take=BOOT, offset=0, seconds=60)
    assert Journal(tmp_path).unscanned() == 1


def test_station_settings_of_format_1(tmp_path):
    (tmp_path / "oak.toml").write_text(
        f"""format = 1\nname = "oak"\npublic_key = "{"a" * 64}"\nvisit_gap = 5.0\nreserve_mb = 1000
        [reader]\nport = "/dev/ttyUSB0"\nbaud = 9600\n[camera]\nwidth = 1280\nmotion = false
        [broker]\nhosts = ["10.0.0.2"]\nport = 8883\nusername = "oak"\npassword = "x"\ntls = true"""
    )
    old = settings.load(StationSettings, tmp_path / "oak.toml")
    assert (old.roles, old.reader[0].port, old.camera.width, old.camera.motion) == (
        ["tag"],
        "/dev/ttyUSB0",
        1280,
        False,
    )


def test_a_study_with_schema_0001_and_a_station_that_knows_no_sound(tmp_path, ringless):
    (tmp_path / "ringless.toml").write_text('format = 1\ntimezone = "UTC"\n[sight]\nrecipe = "compact"\n')
    beat = dict.fromkeys(("running", "received", "refusal")) | dict.fromkeys(
        ("unsent", "unrecognised", "not_taken", "free_bytes"), 0
    )
    beat |= {"version": "0.1.0", "reader": True}
    with _old_database(tmp_path, "0001") as connection:
        columns = "id, station, utc, boot, monotonic, synchronised, tag"
        connection.execute(text(f"INSERT INTO reads ({columns}) VALUES ('a', 'oak', 1, 'b', 1, 1, '{TAG}')"))
        connection.execute(
            text("INSERT INTO stations (name, password_sha256, heartbeat) VALUES ('oak', '', :beat)"),
            {"beat": json.dumps(beat)},
        )
    assert "oak: never seen; 1 reads" in ringless("status", "--study", tmp_path)
    assert rows(Study(tmp_path), schema.sounds) == []
    assert rows(Study(tmp_path), schema.reads)[0].in_view
    assert "0.1.0, which is too old" in ringless("status", "--study", tmp_path)


def test_a_manifest_of_format_1(study):
    finder = {"model": "finder.onnx", "input": {"width": 320, "height": 320}, "threshold": 0.5, "doubt": 0.2}
    files = {"finder.onnx": {"sha256": "a" * 64, "size": 1}}
    old = {"finder": finder, "sight": None, "format": 1, "name": "0001-abcdef", "created": "2026", "files": files}
    offer = Offer(manifest=json.dumps(old), signature=study.keys.signing.sign(json.dumps(old).encode()).hex())
    manifest = read_manifest(offer, study.keys.public)
    assert (manifest.finder.input.width, manifest.detector, manifest.voices) == (320, None, {})


def test_a_report_of_format_1(trained):
    folder = choose_bundle(trained, None)
    report = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text(json.dumps({"format": 1, "finder": report["finder"], "sight": report["sight"]}))
    assert len(read_provenance(folder).parts) == 2


def test_a_study_with_schema_0003_keeps_its_reads_and_what_was_deployed(tmp_path, ringless):
    (tmp_path / "ringless.toml").write_text('format = 1\ntimezone = "UTC"\napi_port = 8080\n')
    with _old_database(tmp_path, "0003") as connection:
        columns = "id, station, utc, boot, monotonic, synchronised, tag, reader"
        connection.execute(text(f"INSERT INTO reads ({columns}) VALUES ('a', 'oak', 2e9, 'b', 1, 1, '{TAG}', 'left')"))
        connection.execute(text("INSERT INTO deployments VALUES (1, '0001-abcdef', 1, 0)"))
    ringless("export", "reads", "--csv", tmp_path / "reads.csv", "--study", tmp_path)
    (read,) = (tmp_path / "reads.csv").read_text().splitlines()[1:]
    assert read.startswith(f"{TAG},2033-05-18T03:33:20") and ",oak," in read and ",left," in read
    assert deployed(Study(tmp_path)) == "0001-abcdef"


def test_a_stick_of_format_1():
    beat = {"version": "0.2.0", "reader": True, "running": None, "received": None, "refusal": None}
    beat |= dict.fromkeys(("unsent", "unrecognised", "not_taken", "free_bytes"), 0)
    visited = {"format": 1, "name": "oak", "public_key": "a" * 64, "utc": 1, "heartbeat": beat}
    assert Visited.model_validate_json(json.dumps(visited)).heartbeat.version == "0.2.0"


def test_study_settings_of_format_2_leave_the_old_defaults_to_the_data_and_keep_what_was_chosen(tmp_path):
    def opened(format, sight):
        text = f'format = {format}\ntimezone = "UTC"\n[voice]\nrecipe = "compact"\n[sight]\n{sight}'
        (tmp_path / "ringless.toml").write_text(text)
        settings = Study(tmp_path).settings
        return settings.sight.recipe, settings.sight.side_view, settings.voice.recipe

    assert opened(2, 'recipe = "compact"\nside_view = false') == ("auto", None, "auto")
    assert opened(2, 'recipe = "vgg19"\nside_view = true') == ("vgg19", True, "auto")
    assert opened(3, 'recipe = "compact"\nside_view = false') == ("compact", False, "compact")
