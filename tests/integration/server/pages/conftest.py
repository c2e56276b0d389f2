"""The pages in Chromium. The tests share one browser, and each study is served from a thread of its own."""

import shutil
import socket
import threading
from contextlib import ExitStack
from functools import cache
from itertools import count

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from ringless_server.cli.forms import command_forms
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard


@pytest.fixture(scope="package")
def browsers():
    """Gives the page of the first, second or later browser. Each is used again, since starting one is slow."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])

        @cache
        def page(_number):
            context = chromium.new_context()
            context.clock.install()
            return context.new_page()

        yield page


class Site:
    """Any script error, broken link, unexpected dialog or request to another host fails the test."""

    def __init__(self, study, browsers, stack):
        self.dashboard, self.problems, self.confirmed = Dashboard(study, command_forms()), [], []
        self._unused, self._stack = map(browsers, count()), stack
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.home = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = uvicorn.Server(uvicorn.Config(make_app(self.dashboard), log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)

    def browser(self, path="", width=360):
        """A page in a browser of its own, with its own cookies."""
        page = next(self._unused)
        listeners = {
            "weberror": lambda error: self.problems.append(error.error),
            "dialog": self._answer,
            "response": self._check,
            "request": lambda sent: sent.url.startswith((self.home, "data:")) or self.problems.append(sent.url),
        }
        for event, listener in listeners.items():
            page.context.on(event, listener)
            self._stack.callback(page.context.remove_listener, event, listener)
        self._stack.callback(page.context.clear_cookies)
        self._stack.callback(page.clock.resume)
        self._stack.callback(page.evaluate, "() => { window.fetch = () => new Promise(() => {}) }")
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(self.home + path)
        return page

    def tab(self, beside, path):
        page = beside.context.new_page()
        self._stack.callback(page.close)
        page.goto(self.home + path)
        return page

    def _answer(self, dialog):
        (self.confirmed if dialog.type == "confirm" else self.problems).append(dialog.message)
        dialog.accept()

    def _check(self, response):
        if response.status >= 500 or (response.status in (400, 404) and response.request.method == "GET"):
            self.problems.append(response.url)

    def wait_a_minute(self, page):
        """For the server's background work, and for the page's own timers."""
        self.dashboard.refresh()
        page.clock.fast_forward("01:00")


@pytest.fixture
def serve(browsers):
    sites = []
    with ExitStack() as stack:

        def start(study):
            sites.append(Site(study, browsers, stack))
            return sites[-1]

        yield start
    assert [problem for site in sites for problem in site.problems] == []
