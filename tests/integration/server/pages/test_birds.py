from playwright.sync_api import expect

from ringless_server.curation.birds import describe
from ringless_server.imports.pictures import import_pictures
from scaffold import TAG, a_read, a_visit, send, write_noise

from .checks import HOSTILE, fits_and_is_labelled, go, press, says


def _save(page, **fields):
    if not page.get_by_label("Notes").is_visible():
        page.get_by_text("Ring, sex and species").click()
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Save")


def test_a_second_tab_neither_erases_nor_overwrites_what_the_first_saved(study, serve):
    for station in range(14):
        send(study, f"site{station}", [a_read(100 * station)])
    site = serve(study)
    first, second = site.browser(f"bird?name={TAG}"), site.browser(f"bird?name={TAG}")
    fits_and_is_labelled(first)
    expect(first.locator(".hours th[scope=row]")).to_have_count(14)
    _save(first, Sex="f", Ring="AB 12-345")
    says(first, "Changed")
    _save(second, Notes="limps")
    expect(second.locator("dl")).to_contain_text("limps")
    expect(second.locator("dl")).to_contain_text("female")
    _save(first, Notes="sings")
    says(first, "notes: was none, is now limps")
    expect(first.locator("dl")).to_contain_text("limps")
    expect(first.get_by_label("Notes")).to_have_value("sings")
    press(first, "Save")
    expect(first.locator("dl")).to_contain_text("sings")

    go(first, "birds?search=ab12 345")
    expect(first.locator(".card")).to_contain_text("AB 12-345")


def test_a_merge_shows_what_it_joins_and_a_name_that_is_taken_merges_nothing(study, serve, tmp_path):
    a_visit(study, "oak", 10, said=TAG, tag=TAG)
    import_pictures(study, [write_noise(tmp_path / "a.jpg", 1)], individual=HOSTILE)
    page = (site := serve(study)).browser("birds")
    fits_and_is_labelled(page)
    page.get_by_role("link", name=HOSTILE).click()
    page.get_by_text("Merge or rename").press("Enter")
    page.get_by_label("New name").fill("Ada")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ada")
    page.keyboard.press("u")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    page.get_by_text("Merge or rename").press("Enter")
    page.get_by_label("New name").fill(TAG)
    page.keyboard.press("Enter")
    says(page, f"there is a bird called {TAG} already")
    page.get_by_label("The same bird as").fill(TAG.lower())
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"would become one bird, called {TAG}")).to_be_visible()
    expect(page.get_by_text("1 visits, 2 labelled pictures")).to_be_visible()
    fits_and_is_labelled(page)
    with site.dashboard.changing("Bob") as change:
        describe(change, TAG, {"ring": "A1"})
    press(page, "Merge them")
    says(page, "ring A1")
    press(page, "Merge them")
    expect(page.get_by_role("heading", level=1)).to_have_text(TAG)
    expect(page.locator("dl")).to_contain_text("3 labelled pictures")


def test_a_tag_is_dated_and_changes_shows_old_and_new_values(study, serve):
    send(study, "oak", [a_read(day * 86_400) for day in range(3)])
    page = serve(study).browser(f"bird?name={TAG}")
    page.get_by_text("Tags and their dates").click()
    page.get_by_label("Last day").first.fill("2025-05-02")
    press(page, "Change the dates")
    expect(page.locator("dl")).to_contain_text(f"{TAG} until 2025-05-02")
    expect(page.locator("dl")).to_contain_text("2 visits")
    for sex in ("f", "m"):
        _save(page, Sex=sex)
        expect(page.locator("dl")).to_contain_text("Sexfemale" if sex == "f" else "Sexmale")
    fits_and_is_labelled(page, "changes")
    expect(page.locator(".values").first).to_have_text(f"{TAG}, sex: female → male")
    expect(page.locator(".values").last).to_contain_text(f"Tag {TAG}, last day: none → 2025-05-02")
