from playwright.sync_api import expect

from ringless_server.db import schema
from ringless_server.demo.season import tag_of
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet.deployments import deploy, deployed
from ringless_server.registry.bundles import choose_bundle
from scaffold import a_visit, altered

from .checks import fits_and_is_labelled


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
    expect(page.locator(".badge", has_text="done")).to_be_visible()
    expect(page.get_by_label("Its output")).to_contain_text("Nothing is new")
    page.get_by_role("link", name=f"The report of {first}").click()
    expect(page.get_by_role("heading", name="Sight model")).to_be_visible()
    assert deployed(trained) == first
