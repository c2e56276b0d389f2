"""The pages in Chromium, served by `ringless serve`."""

import shutil
import socket
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from ringless_server.datasets.detector import examples_for
from ringless_server.db import schema
from ringless_server.demo.processes import running
from ringless_server.demo.season import tag_of
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deploy, deployed
from ringless_server.imports.pictures import import_pictures
from ringless_server.ingest import storing
from ringless_server.registry.bundles import choose_bundle
from scaffold import OTHER_TAG, TAG, a_heartbeat, a_visit, altered, rows, wait_for, write_noise

PAGES = ("", "birds", "review", "models", "census", "changes")
HOSTILE = '<img src=x onerror="alert(1)">&#/?'


@contextmanager
def _browsing(study, width=1200):
    """It fails on any script error, broken link, or request to another host."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    home, problems = f"http://127.0.0.1:{study.settings.api_port}/", []
    with ExitStack() as stack:
        stack.enter_context(running("ringless_server", "serve", "--study", study.folder, log=study.folder / "log"))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=home, viewport={"width": width, "height": 800})
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append(dialog.message)
        )
        page.on("response", lambda one: one.status >= 400 and one.request.method == "GET" and problems.append(one.url))
        page.on("request", lambda one: one.url.startswith((home, "data:")) or problems.append(one.url))
        expect.set_options(timeout=90_000)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", study.settings.api_port)) == 0

        wait_for(listens)
        yield page
    assert problems == []


def _fits_and_is_labelled(page, path):
    page.goto(path)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    unnamed = "one => !(one.labels?.length || one.ariaLabel || one.textContent.trim() || one.hasAttribute('alt'))"
    controls = page.locator("input:not([type=hidden]), select, button, img, audio")
    assert controls.evaluate_all(f"all => all.filter({unnamed}).length") == 0, path


def test_an_empty_study_says_what_to_do_next_and_trouble_comes_first(study):
    with _browsing(study, width=360) as page:
        for path in PAGES:
            _fits_and_is_labelled(page, path)
        page.goto("")
        expect(page.get_by_text("ringless station add oak")).to_be_visible()
        for name, fault in (("ash", None), ("oak", f"the microphone gives dead silence {HOSTILE}")):
            add_station(study, name)
            storing.store_heartbeat(study, name, a_heartbeat(parts={"recorder": fault}, unsent=1234))
        _fits_and_is_labelled(page, "")
        expect(page.locator(".alerts")).to_contain_text(f"oak, microphone: The microphone gives dead silence {HOSTILE}")
        expect(page.locator(".card").first).to_contain_text("oak")
        expect(page.locator(".card").first).to_contain_text("1,234 to send")


def test_reviewing_by_keyboard_on_a_phone(study, tmp_path):
    for second, tag in ((10, TAG), (30, OTHER_TAG)):
        a_visit(study, "oak", second, said=tag, tag=tag)
    for second in (100, 200):
        a_visit(study, "oak", second, said=OTHER_TAG, tag=TAG, score=second / 1000)
    a_visit(study, "oak", 300, said="unknown", tag=TAG, pictures=1, birds=0)
    import_pictures(study, [write_noise(tmp_path / "a.jpg", 1)], individual=HOSTILE)
    with _browsing(study, width=360) as page:
        for path in (*PAGES, f"bird?name={TAG}", "review"):
            _fits_and_is_labelled(page, path)
        page.get_by_label("You are").fill("Zoë")
        page.keyboard.press("Escape")
        for keys, said in ((["1"], TAG), (["u"], "Undid"), (["2"], OTHER_TAG), (["n", *"Ada", "Enter"], "Ada")):
            for key in keys:
                page.keyboard.press(key)
            expect(page.get_by_role("status")).to_contain_text(said)
        expect(page.locator("form.boxes[data-ready]")).to_be_visible()
        page.locator(".canvas").hover(position={"x": 20, "y": 20})
        page.mouse.down()
        page.locator(".canvas").hover(position={"x": 120, "y": 100})
        page.mouse.up()
        for key in ("a", "ArrowRight", "1"):
            page.keyboard.press(key)
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()

        page.goto("birds")
        page.get_by_role("link", name=HOSTILE).click()
        page.get_by_text("Merge or rename").press("Enter")
        page.get_by_label("The same bird as").fill("ada")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Ada")
        expect(page.locator("dl")).to_contain_text("3 labelled pictures")
    assert {row.author for row in rows(study, schema.changes)} == {"Zoë"}
    drawn, added = (bird["box"] for bird in rows(study, schema.outlines)[0].birds)
    assert drawn == pytest.approx([3, 3, 17.6, 14.6], abs=0.5) and added[0] == pytest.approx(0.37 * 48)


def test_retraining_deploying_and_rolling_back(trained):
    first = deploy(trained, choose_bundle(trained, None))
    second = altered(trained, first).name
    a_visit(trained, "oak", 30 * 86_400, said=tag_of(1), tag=tag_of(1), bundle=first, content=b"not fetched")
    with trained.store.begin() as connection:
        connection.execute(schema.pictures.update().where(schema.pictures.c.station == "oak").values(arrived=None))
    with _browsing(trained, width=360) as page:
        wait_for(lambda: page.goto("models") and page.get_by_text("100.0% of 1 tagged visits").count())
        _fits_and_is_labelled(page, "models")
        page.get_by_role("button", name=f"Deploy {second}").click()
        expect(page.get_by_text(f"{second} is deployed")).to_be_visible()
        page.get_by_role("button", name="Roll back").click()
        expect(page.get_by_text(f"{first} is deployed")).to_be_visible()
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".badge", has_text="running")).to_be_visible()
        expect(page.locator(".badge", has_text="done")).to_be_visible()
        expect(page.get_by_label("Its output")).to_contain_text("Nothing is new")
        page.get_by_role("link", name=f"The report of {first}").click()
        expect(page.get_by_role("heading", name="Sight model")).to_be_visible()
    assert deployed(trained) == first


def test_a_census_is_counted_heard_and_named_and_a_sound_is_labelled(heard):
    sounds = schema.sounds
    with heard.store.begin() as connection:
        calls = connection.execute(sounds.select().where(sounds.c.purpose == "call").order_by(sounds.c.path)).all()
        chosen = [one.id for one in calls if any(f"/male-{bird}/" in one.path for bird in (1, 3, 5))]
        connection.execute(schema.call_labels.delete().where(schema.call_labels.c.call.in_(chosen)))
        connection.execute(sounds.update().where(sounds.c.id.in_(chosen)).values(imported=False))
    with _browsing(heard, width=360) as page:
        _fits_and_is_labelled(page, "review?kind=sound")
        page.keyboard.press("o")
        expect(page.get_by_role("status")).to_contain_text("as noise")
        noise = rows(heard, schema.sound_kinds)[0].sound
        assert [
            one.kind
            for one in examples_for(heard, 9e9, "")
            if one.path.name in next(one.path for one in calls if one.id == noise)
        ] == [None]

        page.goto("census")
        page.get_by_role("button", name="Count the birds").click()
        expect(page.get_by_text("in 23 calls")).to_be_visible()
        _fits_and_is_labelled(page, "census")
        expect(page.get_by_alt_text("The calls, coloured")).to_be_visible()
        page.get_by_label("Bird 1 is").fill("Tui")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("calls Tui")
        for path in ("census", "bird?name=Tui"):
            page.goto(path)
            page.locator("audio").first.evaluate("sound => sound.play()")
            assert page.locator("audio").first.evaluate("sound => sound.duration") > 1
        assert (
            page.get_by_alt_text("Spectrogram").first.evaluate(
                "picture => picture.decode().then(() => picture.naturalWidth)"
            )
            == 640
        )
