import re

from fastapi.testclient import TestClient
from playwright.sync_api import expect

from ringless_server.cli.forms import command_forms
from ringless_server.db import schema
from ringless_server.study.settings import WebSettings
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.users import add_user
from scaffold import OTHER_TAG, TAG, a_visit, rows, with_settings

from .checks import fits_and_is_labelled, press, says

WITH_LOGIN = WebSettings(listen="0.0.0.0")


def _log_in(page, name, password):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def test_a_manager_adds_a_volunteer_who_can_review_and_not_deploy_until_removed(study, serve):
    a_visit(study, "oak", 100, said=OTHER_TAG, tag=TAG)
    password, site = add_user(study, "Ann"), serve(with_settings(study, web=WITH_LOGIN))
    ann = site.browser("users")
    fits_and_is_labelled(ann)
    _log_in(ann, "Ann", "a guess")
    says(ann, "the name or the password is wrong")
    _log_in(ann, "Ann", password)
    expect(ann.get_by_text("This is you")).to_be_visible()
    ann.get_by_label("Name").fill("Vic")
    press(ann, "Add")
    says(ann, "The password of vic is")
    fits_and_is_labelled(ann)

    vic = site.browser("review")
    _log_in(vic, "vic", re.search(r"is (\S+)", ann.get_by_role("status").inner_text())[1])
    press(vic, f"It is {TAG}")
    press(vic, "Undo")
    says(vic, "Undid")
    assert rows(study, schema.changes)[-1].author == "vic"
    expect(vic.get_by_label("Pages")).not_to_contain_text("Export")
    press(ann, "Remove vic")
    says(ann, "Removed")
    press(vic, f"It is {TAG}")
    expect(vic.get_by_role("heading", name="Log in")).to_be_visible()

    press(ann, "Log out")
    expect(ann.get_by_role("heading", name="Log in")).to_be_visible()
    assert rows(study, schema.sessions) == [] and rows(study, schema.labels) == []


def test_every_route_needs_a_login_and_refuses_other_sites_and_few_are_open_to_a_reviewer(study, ringless):
    password = ringless("user", "add", "vic", "--role", "reviewer", "--study", study.folder).split()[5]
    assert ringless("user", "list", "--study", study.folder) == "vic  reviewer\n"
    app = make_app(Dashboard(with_settings(study, web=WITH_LOGIN), command_forms()))
    client, allowed = TestClient(app, "https://127.0.0.1"), set()
    for route, methods in app.openapi()["paths"].items():
        for method in methods:
            path, body = re.sub(r"\{.*?}", "1", route), {"json": {}} if method == "post" else {}
            assert client.request(method, path, **body).status_code == (400 if route == "/api/login" else 401), route
            as_vic = {"auth": ("vic", password), **body}
            assert client.request(method, path, headers={"Origin": "https://x.example"}, **as_vic).status_code == 403
            if client.request(method, path, **as_vic).status_code != 403:
                allowed.add((method, route.removeprefix("/api/")))
    posts = {route for method, route in allowed if method == "post"}
    assert posts == {"login", "logout", "review/{question}"}
    private = {"stations/{name}/file", "stations/{name}/label", "exports/{job}/download", "users", "sites", "import"}
    assert ("get", "birds") in allowed and private.isdisjoint(route for _, route in allowed)
    in_anns_tab = {"X-Ringless-Author": "ann"}
    refusal = client.post("/api/review/1", json={}, auth=("vic", password), headers=in_anns_tab).json()
    assert "vic has logged in since" in refusal["detail"]
