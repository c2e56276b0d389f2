from playwright.sync_api import expect

from ringless_server.db import schema
from ringless_server.demo.season import tag_of
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet.deployments import deploy, deployed
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.protocol.bundle import Models
from scaffold import a_visit, altered, publish

from .checks import fits_and_is_labelled, press, says


def test_retraining_deploying_and_rolling_back(trained, serve):
    first = deploy(trained, choose_bundle(trained, None))
    second = altered(trained, first).name
    a_visit(trained, "oak", 30 * 86_400, said=tag_of(1), tag=tag_of(1), bundle=first, content=b"not fetched")
    with trained.store.begin() as connection:
        connection.execute(schema.pictures.update().where(schema.pictures.c.station == "oak").values(arrived=None))
    mark_all_visits(trained)
    page = serve(trained).browser("models")
    expect(page.get_by_text("100.0% of 1 tagged visits")).to_be_visible()
    fits_and_is_labelled(page)
    page.get_by_role("button", name=f"Deploy {second}").click()
    expect(page.get_by_text(f"{second} is deployed")).to_be_visible()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text(f"{first} is deployed")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".badge", has_text="running")).to_be_visible()
    expect(page.locator(".badge", has_text="done")).to_be_visible(timeout=120_000)
    expect(page.get_by_label("Its output")).to_contain_text("Nothing is new")
    page.get_by_role("link", name=f"The report of {first}").click()
    expect(page.get_by_role("heading", name="Sight model")).to_be_visible()
    assert deployed(trained) == first


def test_a_stale_page_deploys_and_rolls_back_nothing_and_an_open_one_follows(study, serve):
    first, second, third = (deploy(study, publish(study, Models(), {}), at_once=True) for _ in range(3))
    site = serve(study)
    ann, bob = site.browser("models"), site.browser("models")
    bob.clock.pause_at(bob.evaluate("Date.now()") / 1000 + 2)
    press(ann, f"Roll back to {second}")
    says(ann, f"back to {second}")
    press(bob, f"Roll back to {second}")
    says(bob, f"deployed: was {third}, is now {second}")
    assert deployed(study) == second and site.confirmed[0] == f"Take the stations from {third} back to {second}?"
    press(ann, f"Roll back to {first}")
    says(ann, f"back to {first}")
    press(bob, f"Deploy {third}")
    says(bob, f"deployed: was {second}, is now {first}")
    press(bob, f"Deploy {third}")
    says(bob, f"Deployed {third}")
    site.wait_a_minute(ann)
    expect(ann.get_by_text(f"{third} is deployed")).to_be_visible()
