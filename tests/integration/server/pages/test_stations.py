from playwright.sync_api import expect

from ringless_server.db import schema
from ringless_server.fleet.credentials import add_station, admitted, digest
from ringless_server.ingest import storing
from ringless_shared.settings.files import load
from ringless_shared.settings.station import StationSettings
from scaffold import a_heartbeat, rows

from .checks import HOSTILE, fits_and_is_labelled, press, says


def test_an_empty_study_says_what_to_do_next(study, serve):
    page = serve(study).browser()
    expect(page.get_by_role("link", name="add a station", exact=True)).to_be_visible()
    for path in page.get_by_label("Pages").get_by_role("link").evaluate_all("all => all.map(link => link.href)"):
        fits_and_is_labelled(page, path)


def test_trouble_comes_first_and_appears_while_details_are_open(study, serve):
    for name in ("ash", "oak"):
        add_station(study, name)
        storing.store_heartbeat(study, name, a_heartbeat(parts={"recorder": None}))
    page = (site := serve(study)).browser()
    (study.folder / "stations/ash.toml").write_text("offline = yes")
    page.locator("#station-ash").get_by_text("Details").click()
    fault = f"the microphone gives dead silence {HOSTILE}"
    storing.store_heartbeat(study, "oak", a_heartbeat(parts={"recorder": fault}, unsent=1234))
    site.wait_a_minute(page)
    expect(page.locator(".alerts")).to_contain_text(f"oak, microphone: The microphone gives dead silence {HOSTILE}")
    expect(page.locator(".alerts")).to_contain_text("ash, settings file: stations/ash.toml: Invalid value")
    expect(page.locator(".card").first).to_contain_text("oak")
    expect(page.locator(".card").first).to_contain_text("1,234 to send")
    expect(page.locator("#station-ash").get_by_text("GB free")).to_be_visible()
    expect(page.locator("#station-ash summary")).to_be_focused()
    fits_and_is_labelled(page)
    with page.route("**/*", lambda route: route.abort()):
        site.wait_a_minute(page)
        says(page, "this page is out of date")
    expect(page.locator("#said")).to_be_empty()


def test_a_station_is_added_downloaded_set_and_revoked(study, serve):
    site = serve(study)
    page = site.browser("new-station")
    fits_and_is_labelled(page)
    for label, text in (("Name", "oak"), ("Latitude", "51.5"), ("Longitude", "-1.3"), ("Wi-Fi network", "Hut")):
        page.get_by_label(label).first.fill(text)
    press(page, "Add the station")
    says(page, "name and its country go together")
    page.get_by_label("Country").fill("gb")
    press(page, "Add the station")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download oak.toml").click()
    card = load(StationSettings, download.value.path())
    assert (card.latitude, card.wifi.country, digest(card.broker.password)) == (51.5, "GB", admitted(study)["oak"])

    other = site.browser("station?name=oak")
    for browser, interval in ((page, "1"), (other, "3")):
        browser.get_by_text("Camera", exact=True).click()
        browser.get_by_label("camera.interval").fill(interval)
    fits_and_is_labelled(page)
    press(page, "Send the settings")
    says(page, "camera.interval from 2.0 to 1")
    other.get_by_label("camera.rotation").fill("90")
    site.wait_a_minute(other)
    expect(other.get_by_text("new settings are on their way")).to_be_visible()
    press(other, "Send the settings")
    says(other, "camera.interval: was 2.0, is now 1")
    press(other, "Send the settings")
    says(other, "from 1 to 3")
    assert rows(study, schema.stations)[0].changes == {"camera.interval": 3, "camera.rotation": 90}
    press(page, "Revoke")
    says(page, "Revoked")
    assert "oak" not in admitted(study)
