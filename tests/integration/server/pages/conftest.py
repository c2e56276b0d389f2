"""The pages in Chromium. The tests share one browser, and each study is served from a thread of its own."""

import shutil
import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from ringless_server.cli.forms import command_forms
from ringless_server.web.app import make_app
from ringless_server.web.dashboard import Dashboard


@pytest.fixture(scope="package")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Site:
    """Any script error, broken link, unexpected dialog or request to another host fails the test."""

    def __init__(self, study, chromium, stack):
        self.dashboard, self.problems, self.confirmed = Dashboard(study, command_forms()), [], []
        self._chromium, self._stack = chromium, stack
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
        context = self._chromium.new_context(base_url=self.home, viewport={"width": width, "height": 700})
        self._stack.callback(context.close)
        context.clock.install()
        context.on("weberror", lambda error: self.problems.append(error.error))
        context.on("dialog", self._answer)
        context.on("response", self._check)
        context.on("request", lambda sent: sent.url.startswith((self.home, "data:")) or self.problems.append(sent.url))
        page = context.new_page()
        page.goto(path)
        return page

    def tab(self, beside, path):
        page = beside.context.new_page()
        page.goto(path)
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
def serve(chromium):
    sites = []
    with ExitStack() as stack:

        def start(study):
            sites.append(Site(study, chromium, stack))
            return sites[-1]

        yield start
    assert [problem for site in sites for problem in site.problems] == []
