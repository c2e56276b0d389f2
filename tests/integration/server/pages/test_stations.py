from playwright.sync_api import expect

from ringless_server.fleet.credentials import add_station
from ringless_server.ingest import storing
from scaffold import a_heartbeat

from .checks import HOSTILE, fits_and_is_labelled


def test_an_empty_study_says_what_to_do_next(study, serve):
    page = serve(study).browser()
    expect(page.get_by_text("ringless station add oak")).to_be_visible()
    for path in page.get_by_label("Pages").get_by_role("link").evaluate_all("all => all.map(link => link.href)"):
        fits_and_is_labelled(page, path)


def test_trouble_comes_first_and_appears_while_details_are_open(study, serve):
    for name in ("ash", "oak"):
        add_station(study, name)
        storing.store_heartbeat(study, name, a_heartbeat(parts={"recorder": None}))
    page = (site := serve(study)).browser()
    page.locator("#station-ash").get_by_text("Details").click()
    fault = f"the microphone gives dead silence {HOSTILE}"
    storing.store_heartbeat(study, "oak", a_heartbeat(parts={"recorder": fault}, unsent=1234))
    site.wait_a_minute(page)
    expect(page.locator(".alerts")).to_contain_text(f"oak, microphone: The microphone gives dead silence {HOSTILE}")
    expect(page.locator(".card").first).to_contain_text("oak")
    expect(page.locator(".card").first).to_contain_text("1,234 to send")
    expect(page.locator("#station-ash").get_by_text("GB free")).to_be_visible()
    expect(page.locator("#station-ash summary")).to_be_focused()
    fits_and_is_labelled(page)
