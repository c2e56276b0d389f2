"""Setting a station up with a phone: its label, and its page in Chromium beside the real daemons."""

import base64
import io
import re
import shutil
import socket
import time
from contextlib import ExitStack
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect, sync_playwright

from constructed.pictures import draw_picture
from ringless_device.daemons.pins import Pins
from ringless_device.daemons.recorder import Recorder
from ringless_device.daemons.tried_tags import TriedTags
from ringless_device.diagnostics.checks import Finding
from ringless_device.diagnostics.report import report
from ringless_device.hardware.clock import SystemClock
from ringless_device.hardware.microphone import Block
from ringless_device.phone import session
from ringless_device.phone.live_view import sharpness
from ringless_device.phone.web_server import serve_page
from ringless_device.simulated.reader import SimulatedReader
from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import LiveFeed, SoundLevel
from ringless_device.updates.settings_changes import Changes
from ringless_device.updates.updater import bundle_folder
from ringless_server.demo.processes import free_ports, running
from ringless_server.fleet.credentials import add_station
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.records import WHOLE_PICTURE
from ringless_shared.settings import files as settings
from ringless_shared.settings.phone_access import page_password
from ringless_shared.settings.station import StationSettings
from scaffold import OTHER_TAG, TAG, a_read, a_station, noise, stamp, wait_for


def _qr_codes(label):
    pictures = (base64.b64decode(text) for text in re.findall(r'base64,([^"]+)"', label.read_text()))
    greys = (np.asarray(Image.open(io.BytesIO(picture)).convert("L")) for picture in pictures)
    return [cv2.QRCodeDetectorAruco().detectAndDecode(grey)[0] for grey in greys]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_label_has_the_wifi_and_the_page_and_a_new_card_gets_a_new_one(study, ringless):
    here, label = ["--study", study.folder], study.folder / "stations/oak.html"
    ringless("station", "add", "oak", *here)
    station = settings.load(StationSettings, label.with_suffix(".toml"))
    password = page_password(station)
    assert _qr_codes(label) == [f"WIFI:T:WPA;S:Ringless oak;P:{password};;", f"http://10.42.0.1:8080/#{password}"]
    assert station.broker.password not in label.read_text()
    label.unlink()
    assert str(label) in ringless("station", "label", "OAK", *here) and password in label.read_text()
    ringless("station", "renew", "oak", *here)
    assert password not in label.read_text()


def test_a_phone_sets_a_station_up_while_it_collects(trained, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    Image.fromarray(draw_picture(0, [3], np.random.default_rng(0))[0]).save(view := tmp_path / "view.jpg")
    reader, journal, (port,) = SimulatedReader(tmp_path / "usb"), Journal(tmp_path / "card"), free_ports(1)
    file = add_station(trained, "oak", reader={"port": str(tmp_path / "usb")}, camera={"simulated": str(view)})
    station, bundle = settings.load(StationSettings, file), choose_bundle(trained, None)
    shutil.copytree(bundle, bundle_folder(journal, bundle.name))
    journal.set_notes(running=bundle.name)
    journal.add(a_read(1, TAG))
    options, home, errors = ["--settings", file, "--data", journal.folder], f"http://127.0.0.1:{port}", []

    def recorded(tag):
        return [record.kind for record, _ in journal.undelivered() if getattr(record, "tag", None) == tag]

    with ExitStack() as stack:
        for daemon in ("reader", "camera", "recogniser"):
            stack.enter_context(running("ringless_device", daemon, *options, log=tmp_path / "log"))
        address = ["--listen", "127.0.0.1", "--port", port]
        server = stack.enter_context(running("ringless_device", "page", *options, *address, log=tmp_path / "log"))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=90_000)
        wait_for(lambda: _listens(port) and journal.note("reader"))

        page.goto(f"{home}/#guess")
        expect(page.get_by_role("status")).to_contain_text("not this station's password")
        assert httpx.post(f"{home}/clock", json={"utc": 2e9}, trust_env=False).status_code == 403
        assert not LiveFeed(journal.folder).watched
        page.get_by_label("The password").fill(page_password(station).upper())
        page.get_by_role("button", name="Open").click()
        expect(page.locator("#boxes div")).to_have_count(1)
        expect(page.locator("#sharpness")).to_have_text(re.compile(r"\d"))
        expect(page.locator("#findings .fault", has_text="not running: sync")).to_be_visible()

        for _ in range(2):
            reader.send(OTHER_TAG)
        expect(page.locator("p", has_text=OTHER_TAG)).to_contain_text("is not recorded")
        wait_for(lambda: reader.send(TAG) or time.sleep(0.3) or "picture" in recorded(TAG))
        expect(page.locator("p", has_text=TAG)).to_contain_text("recorded as a bird")
        assert recorded(OTHER_TAG) == []

        def drag(*corners):
            frame = page.locator("#frame").bounding_box()
            for (across, down), then in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
                page.mouse.move(frame["x"] + across * frame["width"], frame["y"] + down * frame["height"])
                then()

        drag((0.1, 0.2), (0.6, 0.7))
        drag((0.3, 0.4), (0.5, 0.5))
        page.get_by_role("button", name="Save the perch").click()
        expect(page.get_by_role("status")).to_contain_text("The perch is saved")
        changes = Changes(station, journal.folder)
        assert changes.settings().camera.perch == pytest.approx((0.3, 0.3, 0.5, 0.5), abs=0.01)
        assert list(changes.state().values) == ["camera.perch"]

        if SystemClock(journal.folder).source() is None:  # A machine with network time keeps that.
            page.clock.set_system_time(2_000_000_000)
            page.get_by_role("button", name="Set the clock").click()
            expect(page.get_by_role("status")).to_have_text("The clock is set.")
            assert SystemClock(journal.folder).now().utc == pytest.approx(2e9, abs=300)
            assert [fix.source for fix in journal.unsent_records(9)] == ["phone"]
        with page.expect_download() as download:
            page.get_by_role("button", name="Download a report").click()
        assert "FAULT daemons: not running: " in download.value.path().read_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.get_by_role("button", name="Done").click()
        assert server.wait(60) == 0 and not LiveFeed(journal.folder).view.parent.exists()
        reader.send(OTHER_TAG)
        wait_for(lambda: recorded(OTHER_TAG))
    assert errors == [] and "Traceback" not in (tmp_path / "log").read_text()


def test_the_page_closes_when_no_phone_comes(study, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "IDLE_SECONDS", 0.1)
    (port,) = free_ports(1)
    serve_page(Changes(a_station(study), tmp_path), tmp_path, ("127.0.0.1", port))
    assert not _listens(port)


def test_a_page_that_died_leaves_no_bird_unrecorded(tmp_path):
    journal = Journal(tmp_path)
    tried, feed, reads = TriedTags(journal), LiveFeed(tmp_path), [a_read(1)]
    with feed.watching():
        assert tried.sift(reads) == []
        shutil.copytree(feed.view.parent, tmp_path / "left")
    shutil.copytree(tmp_path / "left", feed.view.parent)
    try:
        assert tried.sift(reads) == reads and list(journal.notes_under("dropped").values()) == ["1"]
    finally:
        shutil.rmtree(feed.view.parent)


def test_the_level_is_shown_outside_the_schedule_and_no_sound_is_kept(study, tmp_path):
    journal, feed, levels = Journal(tmp_path), LiveFeed(tmp_path), []
    station = a_station(study, roles="listening", microphone={"schedule": "01:00-02:00"})
    clock, tone = SimpleNamespace(now=lambda: stamp(0), rest=lambda _: None), 0.1 * np.sin(np.arange(2000))
    with ExitStack() as page:

        def read():
            if level := feed.latest(SoundLevel, 60):
                levels.append(level.decibels)
                page.close()
            return Block(tone, stamp(0))

        page.enter_context(feed.watching())
        microphone = SimpleNamespace(open=lambda: 8000, read=read, close=lambda: None)
        Recorder(station, journal, clock, microphone, lambda: None).step()
    assert levels == [pytest.approx(-20, abs=0.1)] and journal.counts() == {}


def test_sharpness_falls_with_blur_on_the_perch_and_not_with_the_light():
    sharp = Image.fromarray(noise(0, 200, 100)).filter(ImageFilter.GaussianBlur(1))
    figures = [sharpness(sharp.filter(ImageFilter.GaussianBlur(radius)), WHOLE_PICTURE) for radius in (0, 1, 2)]
    assert figures[0] > 1.5 * figures[1] > 2.25 * figures[2]
    assert sharpness(sharp.point(lambda level: 1.5 * level), WHOLE_PICTURE) == pytest.approx(figures[0], rel=0.1)
    sharp.paste("grey", (0, 0, 100, 100))
    assert sharpness(sharp, (0, 0, 0.5, 1)) == 0


@pytest.mark.parametrize(("held", "opens"), [(0.3, True), (3.5, False)])
def test_a_short_press_asks_for_the_page_and_a_long_one_does_not(held, opens, study, tmp_path, gpio):
    pins = Pins(a_station(study), Journal(tmp_path), lambda: None, tmp_path / "page")
    for tick in range(60):
        gpio.pin(16).drive_low() if 1 <= tick / 10 < 1 + held else gpio.pin(16).drive_high()
        pins.step(SimpleNamespace(now=lambda tick=tick: stamp(tick / 10)))
    assert (tmp_path / "page").exists() == opens


def test_the_report_holds_no_secret_even_where_a_fault_quotes_one(study, tmp_path):
    wifi = {"name": "Hut net", "password": "correct horse", "country": "NZ"}
    station = a_station(study, addresses=["birds.example.org"], wifi=wifi, latitude=-41.9876, longitude=171.6543)
    secrets = [station.broker.password, page_password(station), "correct horse", "Hut net", "birds.example.org"]
    text = report(station, Journal(tmp_path), [Finding(part="broker", ok=False, text=" ".join(secrets))])
    assert not any(secret in text for secret in (*secrets, "41.9876", "171.6543"))
    assert "FAULT broker: [removed]" in text and 'model = "rfidlog"' in text and "== free -m" in text
