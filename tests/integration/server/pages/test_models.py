import json

import pytest
from playwright.sync_api import expect

from ringless_server.db import schema
from ringless_server.demo.season import tag_of
from ringless_server.evidence.visit_tags import mark_all_visits
from ringless_server.fleet.credentials import add_station
from ringless_server.fleet.deployments import deploy, deployed
from ringless_server.fleet.rollout import Rollout
from ringless_server.fleet.roster import stations_of
from ringless_server.ingest import storing
from ringless_server.registry.bundles import choose_bundle
from ringless_server.web.job_runner import EXIT_CODE
from ringless_server.web.jobs import Jobs
from ringless_shared.errors import HeldBack, run_command
from ringless_shared.protocol.bundle import Models
from ringless_shared.protocol.messages import Refusal
from scaffold import a_heartbeat, a_visit, altered, publish, rows

from .checks import fits_and_is_labelled, go, press, says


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
    expect(page.locator(".badge", has_text="done")).to_be_visible(timeout=300_000)
    expect(page.get_by_label("Its output")).to_contain_text("Nothing is new")
    restarted = Jobs(trained)
    job = restarted.newest("retrain")
    assert job.state == "done"

    def retrain_whose_bundle_the_gate_holds_back():
        raise HeldBack("it is worse")

    with pytest.raises(SystemExit) as ending:
        run_command(retrain_whose_bundle_the_gate_holds_back, "server")
    (restarted.folder(job.name) / EXIT_CODE).write_text(str(ending.value.code))
    page.reload()
    expect(page.locator(f"#{job.name} .badge")).to_have_text(["done", "not deployed"])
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


def test_a_damaged_bundle_a_refusal_and_an_inherited_model_are_shown_as_what_they_are(trained, serve):
    first = deploy(trained, choose_bundle(trained, None), at_once=True)
    report = json.loads((trained.bundles / first / "report.json").read_bytes())
    report["parent"], report["finder"]["fingerprint"] = first, "another"
    second = altered(trained, first, report_json=json.dumps(report).encode())
    damaged = altered(trained, first, report_json=b"{").name
    (trained.bundles / "0009-abcdef").mkdir()
    add_station(trained, "elm")
    storing.store_heartbeat(trained, "elm", a_heartbeat(running=damaged, parts={"recogniser": "it is down"}))
    a_visit(trained, "elm", 30 * 86_400, said=tag_of(1), tag=tag_of(1), bundle=damaged)
    add_station(trained, "oak")
    storing.store_heartbeat(trained, "oak", a_heartbeat(running=first))
    deploy(trained, second)
    for refusal in (Refusal(bundle=second.name, reason="it is too slow"), None):
        with trained.store.connect() as connection:
            Rollout(trained).review(stations_of(connection))
        storing.store_heartbeat(
            trained,
            "oak",
            a_heartbeat(refusal=refusal, serial=max(row.serial for row in rows(trained, schema.stations))),
        )
    page = serve(trained).browser("models")
    fits_and_is_labelled(page)
    expect(page.locator(f"#bundle-{first}")).to_contain_text("of validation pictures rightly")
    expect(page.locator(f"#bundle-{second.name}")).to_contain_text(f"trained finder; kept sight from {first}")
    expect(page.locator(f"#bundle-{second.name}")).not_to_contain_text("%")
    for path in ("models", ""):
        go(page, path)
        expect(page.locator(".alerts")).to_contain_text("its canary oak refused it: it is too slow")
        expect(page.locator(".alerts")).to_contain_text("damaged bundle 0009-abcdef")
        expect(page.locator(".alerts")).to_contain_text(f"{damaged}/report.json is damaged")
        expect(page.locator(".alerts")).not_to_contain_text("totals")
