"""Where a command may write its result."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ringless_server.fleet.credentials import add_station
from scaffold import a_read, send, write_noise


@pytest.fixture
def export(study, ringless, monkeypatch):
    add_station(study, "oak")
    send(study, "oak", [a_read(0)])
    monkeypatch.chdir(study.folder)
    return lambda path, **options: ringless("export", "reads", "--csv", path, **options)


@pytest.mark.parametrize(
    "name",
    [
        "study.sqlite",
        "ringless.toml",
        "stations/oak.toml",
        "keys/server.password",
        "../a.jpg",
        "../oak.toml",
        "../link",
    ],
)
def test_nothing_that_a_user_has_is_overwritten(name, export, study, tmp_path):
    write_noise(tmp_path / "a.jpg", 1)
    shutil.copy("stations/oak.toml", tmp_path)
    (tmp_path / "link").symlink_to(study.folder / "study.sqlite")
    before = (study.folder / name).read_bytes()
    assert name in export(name, fails=True)
    assert (study.folder / name).read_bytes() == before


def test_no_result_goes_among_a_studys_or_a_backups_files(export, ringless, tmp_path):
    ringless("backup", tmp_path / "backup")
    assert "a study" in export("study.sqlite-journal", fails=True)
    assert "a study" in export("Media/reads.csv", fails=True)
    assert "a backup" in export(tmp_path / "backup/reads.csv", fails=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a umask, links and pipes")
def test_results_respect_the_umask_links_and_pipes(export, tmp_path):
    file, umask = tmp_path / "reads.csv", os.umask(0o027)
    try:
        export(file)
    finally:
        os.umask(umask)
    expected = file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o640
    for name, link in (("soft", os.symlink), ("hard", os.link)):
        file.write_text("older")
        link(file, tmp_path / name)
        export(tmp_path / name)
        assert file.read_bytes() == expected and (tmp_path / name).samefile(file)
    assert file.stat().st_mode & 0o777 == 0o640
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        export(pipe)
    assert received.result() == expected and pipe.is_fifo()


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_a_table_on_standard_output_is_all_that_goes_there(export, tmp_path):
    export(tmp_path / "reads.csv")
    command = [sys.executable, "-m", "ringless_server", "export", "reads", "--csv", "/dev/stdout"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert result.stdout == (tmp_path / "reads.csv").read_bytes() and b"Wrote 1 " in result.stderr


@pytest.mark.parametrize("day", ["9999-12-31", "0001-01-01"])
def test_a_day_at_the_end_of_time_gives_no_traceback(day, export, ringless):
    option = "--until" if day.startswith("9") else "--since"
    assert "Wrote 1 " in ringless("export", "reads", "--csv", "reads.csv", option, day)


def test_a_full_disk_gives_one_line_and_loses_nothing(export, ringless, tmp_path, monkeypatch):
    from ringless_server.db import store

    rows = (f"011016BA90,2025-05-02 10:{minute:02}:{second:02},elm" for minute in range(60) for second in range(60))
    (log := tmp_path / "log.csv").write_text("\n".join(["tag,time,station", *rows]))
    with monkeypatch.context() as patch:
        patch.setitem(store._ON_CONNECTING, "sqlite", (*store._ON_CONNECTING["sqlite"], "PRAGMA max_page_count = 1"))
        assert "disk is full" in ringless("import", "reads", log, fails=True).splitlines()[-1]
    ringless("import", "reads", log)
    assert "Wrote 3601 " in export("reads.csv")
