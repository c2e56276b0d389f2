import numpy as np
import pytest
from playwright.sync_api import expect

from constructed.pictures import draw_picture
from ringless_server.db import schema
from ringless_server.inference.strangers import find_candidates
from scaffold import OTHER_TAG, TAG, a_picture, a_visit, jpeg, rows, send

from .checks import fits_and_is_labelled, says


def _disagreements(study, count):
    for second, tag in ((10, TAG), (30, OTHER_TAG)):
        a_visit(study, "oak", second, said=tag, tag=tag)
    for number in range(1, count + 1):
        a_visit(study, "oak", 100 * number, said=OTHER_TAG, tag=TAG, score=number / 10)


def _type(page, *keys):
    expect(page.get_by_role("button", name="Cannot tell")).to_be_enabled()
    for key in keys:
        page.keyboard.press(key)


def _question(page):
    return page.locator(".question").get_attribute("id")


def _drag(page, start, end):
    page.locator(".canvas").hover(position=dict(zip("xy", start, strict=True)))
    page.mouse.down()
    page.locator(".canvas").hover(position=dict(zip("xy", end, strict=True)))
    page.mouse.up()


def test_reviewing_by_keyboard_on_a_phone(study, serve):
    _disagreements(study, 2)
    page = serve(study).browser("review")
    fits_and_is_labelled(page)
    page.get_by_label("You are").fill("Zoë")
    page.keyboard.press("Escape")
    for keys, said in ((["1"], TAG), (["u"], "Undid"), (["2"], OTHER_TAG), (["n", *"Ada", "Enter"], "Ada")):
        _type(page, *keys)
        says(page, said)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert {row.author for row in rows(study, schema.changes)} == {"Zoë"}


def test_the_next_question_is_in_view_and_a_double_press_does_not_answer_it(study, serve):
    _disagreements(study, 2)
    page = serve(study).browser("review")
    not_ours = page.get_by_role("button", name="Not ours")
    not_ours.scroll_into_view_if_needed()
    expect(page.get_by_role("heading", level=2)).not_to_be_in_viewport()
    expect(not_ours).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.keyboard.press("o")
    says(page, "not ours")
    page.clock.run_for(300)
    page.keyboard.press("o")
    expect(page.get_by_role("heading", level=2)).to_be_in_viewport()
    page.clock.resume()
    _type(page, "1")
    says(page, TAG)
    assert sorted(row.individual for row in rows(study, schema.labels)) == [TAG, TAG, "not ours", "not ours"]


def test_two_reviewers_get_different_questions_and_two_tabs_keep_their_authors_and_answers(study, serve):
    _disagreements(study, 3)
    site = serve(study)
    ann, bob = site.browser("review"), site.browser("review")
    assert _question(ann) != _question(bob)
    ann.get_by_label("You are").fill("Ann")
    cy = site.tab(ann, "review")
    cy.get_by_label("You are").fill("Cy")
    assert _question(cy) == _question(ann)
    ann.reload()
    ann.get_by_role("button", name=f"It is {TAG}").click()
    says(ann, "Named")
    assert _question(ann) != _question(bob)
    cy.get_by_role("button", name=f"It is {OTHER_TAG}").click()
    says(cy, "answered already by Ann")
    assert _question(cy) == _question(ann)
    first, second = rows(study, schema.changes)
    assert (first.author, second.author) == ("Ann", "Cy") and f"Answered {OTHER_TAG}, as a second" in second.text
    assert {row.individual for row in rows(study, schema.labels)} == {TAG}


def test_boxes_are_drawn_dragged_sized_and_seen_again(study, serve):
    a_visit(study, "oak", 300, said="unknown", tag=TAG, pictures=1, birds=0)
    page = serve(study).browser("review")
    expect(page.locator("form.boxes[data-ready]")).to_be_visible()
    scale = page.locator(".canvas").bounding_box()["width"] / 48
    _drag(page, (20, 20), (120, 100))
    _drag(page, (70, 60), (90, 70))
    _drag(page, (140, 110), (160, 150))
    _type(page, "a", "ArrowRight", "1")
    says(page, "Outlined 2 birds")
    drawn, added = (bird["box"] for bird in rows(study, schema.outlines)[0].birds)
    assert [edge * scale for edge in drawn] == pytest.approx([40, 30, 160, 150], abs=2)
    assert added[0] == pytest.approx(0.37 * 48)
    page.get_by_role("link", name="Show", exact=True).click()
    expect(page.locator(".canvas div")).to_have_count(2)
    fits_and_is_labelled(page)
    for key in ("b", "d", "1"):
        page.keyboard.press(key)
    says(page, "Corrected")
    assert [bird["box"] for bird in rows(study, schema.outlines)[0].birds] == [added]
    fits_and_is_labelled(page, "boxes")
    expect(page.locator(".card")).to_contain_text("1 box")


def test_a_stranger_is_named_beside_candidates_that_are_cut_to_the_bird(trained, serve):
    random = np.random.default_rng(1)
    for second in (0, 2, 600, 602, 1200, 1202):
        content = jpeg(draw_picture(0, [101], random)[0])
        send(trained, "oak", [picture := a_picture(second, content, tag=None)], [(picture, content)])
    find_candidates(trained)
    crowded = [row.picture for row in rows(trained, schema.outlines) if len(row.birds) > 1]
    with trained.store.begin() as connection:  # The finder then has to say where some of the birds are.
        connection.execute(schema.outlines.delete().where(schema.outlines.c.picture < "8"))
    page = serve(trained).browser("review?kind=stranger", width=1200)
    portraits = page.locator(".panel:not(.asked) img")
    widths = portraits.evaluate_all("all => all.map(it => [it.src, it.naturalWidth / it.naturalHeight])")
    assert len(widths) >= 4
    for address, width in widths:  # With two birds in a picture, nothing says which is the candidate.
        assert width == pytest.approx(5 / 3 if any(key in address for key in crowded) else 1, abs=0.05)
    for visit in page.get_by_role("checkbox").all():
        visit.uncheck()
    _type(page, "1")
    says(page, "Not done")
    for visit in page.get_by_role("checkbox").all()[1:]:
        visit.check()
    _type(page, "n", *"Ada", "Enter")
    says(page, "Named 2 visits Ada")
    assert [row.individual for row in rows(trained, schema.labels) if row.source == "person"] == ["Ada"] * 4
