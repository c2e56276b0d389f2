import zipfile

from fastapi.testclient import TestClient
from playwright.sync_api import expect

from ringless_server.cli.forms import command_forms
from ringless_server.db import schema
from ringless_server.study.settings import WebSettings
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard
from scaffold import OTHER_TAG, TAG, a_read, rows, send, wait_for, with_settings

from .checks import fits_and_is_labelled, press, says

LOG = f"tag,time\n{TAG},03/04/2025 10:00:00\n{OTHER_TAG},03/04/2025 10:00:20\n"


def _account(page, text):
    expect(page.get_by_label("Its output").first).to_contain_text(text, timeout=120_000)
    expect(page.locator("[data-job]")).to_have_count(0)


def test_an_upload_is_accounted_for_before_anything_is_stored(study, serve, tmp_path):
    (card := tmp_path / "card").mkdir()
    (card / "oak.csv").write_text(LOG)
    (card / "notes.docx").write_bytes(b"x" * 2_000_000)
    page = serve(study).browser("import")
    page.get_by_label("You are").fill("Zoë")
    page.get_by_label("Or a whole folder").set_input_files(card)
    press(page, "Check what would be imported")
    _account(page, "--date-order")
    expect(page.get_by_role("button", name="Import it")).to_have_count(0)
    page.get_by_label("Date order").select_option("dmy")
    press(page, "Check again")
    _account(page, "Would import 2 reads")
    _account(page, "which this import does not read (card/notes.docx)")
    fits_and_is_labelled(page)
    assert rows(study, schema.reads) == []
    press(page, "Import it")
    _account(page, "Imported 2 reads")
    assert {(row.station, study.local(row.utc).month) for row in rows(study, schema.reads)} == {("oak", 4)}
    assert [row.author for row in rows(study, schema.changes)] == ["Zoë"]
    wait_for(lambda: not any((study.folder / "uploads").iterdir()))


def test_only_allowed_folders_are_read_and_only_as_the_dry_run_found_them(study, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    for folder in (allowed, tmp_path):
        (folder / "oak.csv").write_text(LOG)
    (allowed / "link").symlink_to(tmp_path / "oak.csv")
    study = with_settings(study, web=WebSettings(import_folders=["../allowed"]))
    client = TestClient(make_app(Dashboard(study, command_forms())), "http://127.0.0.1")

    def refusal(route, **given):
        return client.post(f"/api/{route}", **given).json()["detail"]

    for path in (tmp_path / "oak.csv", allowed / ".." / "oak.csv", allowed / "link"):
        assert "not in one of the folders" in refusal("imports", json={"kind": "reads", "path": str(path)})
    request = {"kind": "reads", "path": str(allowed / "oak.csv"), "options": {"date-order": "dmy"}}
    assert "no option study" in refusal("imports", json=request | {"options": {"study": "elsewhere"}})
    upload = client.post("/api/uploads", json={}).json()["upload"]
    assert "leads out of" in refusal(f"uploads/{upload}", params={"path": "../../ringless.toml"}, content=b"")
    assert "too little" in refusal("uploads", json={"bytes": 10**18})
    job = client.post("/api/imports", json=request).json()["job"]
    wait_for(lambda: client.get(f"/api/jobs/{job}").json()["state"] != "running")
    (allowed / "oak.csv").write_text(LOG + f"{TAG},04/04/2025 10:00:00\n")
    assert "the files have changed" in refusal(f"imports/{job}/store") and rows(study, schema.reads) == []


def test_an_export_is_the_commands_and_a_backup_is_made(study, serve, ringless, tmp_path):
    send(study, "oak", [a_read(0), a_read(10, OTHER_TAG), a_read(86_400), a_read(86_420)])
    page = serve(study).browser("export")
    page.get_by_label("What to export").select_option("gbi.csv")
    page.get_by_label("Until").fill("2025-05-01")
    page.get_by_text("Options").click()
    page.get_by_label("tags").check()
    fits_and_is_labelled(page)
    press(page, "Export")
    says(page, "Started the export")
    press(page, "Back up now")
    expect(link := page.get_by_role("link", name="Download gbi.csv")).to_be_visible(timeout=120_000)
    expect(page.get_by_label("Its output").first).to_contain_text('read.csv("gbi.csv"')
    with page.expect_download() as download:
        link.click()
    ringless("export", "gbi", "--out", tmp_path / "gbi.csv", "--until", "2025-05-01", "--study", study.folder)
    with zipfile.ZipFile(download.value.path()) as files:
        assert sorted(files.namelist()) == ["gbi-groups.csv", "gbi.csv"]
        assert files.read("gbi.csv") == (tmp_path / "gbi.csv").read_bytes()
    expect(page.get_by_text("Backed up to")).to_be_visible(timeout=120_000)
    assert "Restored" in ringless("restore", tmp_path / "study-backup", "--study", tmp_path / "restored")
