from playwright.sync_api import expect

from ringless_server.evidence.sites import Sites
from ringless_server.fleet.credentials import add_station
from scaffold import NOON, a_read, send

from .checks import fits_and_is_labelled, press, says

DAY = 86_400


def _add_site(page, name, first):
    for label, text in (("Site", name), ("Latitude", "51.5"), ("Longitude", "-1.3"), ("First day", first)):
        page.locator("#site-new").get_by_label(label).fill(text)
    press(page, "Add the site")


def test_a_gap_in_effort_is_drawn_and_named_and_a_damaged_file_spoils_only_its_own_row(study, serve):
    add_station(study, "elm").write_text("latitude = north")
    send(study, "elm", [a_read(0)])
    for boot, days in (("a", (0, 1, 2)), ("b", (6, 7))):
        send(study, "oak", [a_read(day * DAY, boot=boot * 32) for day in days])
    page = (site := serve(study)).browser("season")
    fits_and_is_labelled(page)
    oak = page.locator("#station-oak")
    expect(oak).to_contain_text("5 visits")
    expect(oak).to_contain_text("The reader was not watching from 2025-05-04 to 2025-05-06.")
    plot, gap = (oak.locator(part).bounding_box() for part in ("svg.effort", "rect"))
    assert [round(8 * pixels / plot["width"]) for pixels in (gap["x"] - plot["x"], gap["width"])] == [3, 3]
    expect(page.locator("#station-elm")).to_contain_text("elm.toml")

    page.get_by_role("link", name="Sites and effort of oak").click()
    for label, day in (("First day", "2025-05-04"), ("Last day", "2025-05-05")):
        page.locator("#effort-new").get_by_label(label).fill(day)
    press(page, "Add the period")
    says(page, "Added a period")
    assert page.request.get(site.home + "api/season").json()["stations"][1]["gaps"] == {"reader": [["2025-05-06"] * 2]}


def test_sites_are_dated_and_a_stale_page_changes_none(study, serve):
    add_station(study, "oak", latitude=50, longitude=8)
    site = serve(study)
    ann, bob = site.browser("sites?station=oak"), site.browser("sites?station=oak")
    _add_site(ann, "Wood", "2025-05-02")
    says(ann, "Added a site")
    fits_and_is_labelled(ann)
    _add_site(bob, "Pond", "2025-05-04")
    says(bob, "is now Wood at 51.5, -1.3 from 2025-05-02")
    press(bob, "Add the site")
    says(bob, "Added a site")
    bob.get_by_label("First day").first.fill("2025-05-03")
    bob.get_by_role("button", name="Save").first.click()
    says(bob, "Changed a site")
    assert [Sites(study).at("oak", NOON + day * DAY).name for day in range(4)] == ["oak", "oak", "Wood", "Pond"]
