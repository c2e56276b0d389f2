"""Serving the set-up page. It uses the standard library's server, since a 512 MB Pi has no memory for a framework."""

import hmac
import threading
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import NamedTuple

from pydantic import ValidationError

from ringless_device.phone.session import NewPerch, PhoneTime, Session
from ringless_device.storage.live_feed import LiveFeed
from ringless_device.updates.settings_changes import Changes
from ringless_shared.errors import RinglessError, explain
from ringless_shared.settings.phone_access import page_password
from ringless_shared.systemd import notify

_STATIC = Path(__file__).with_name("static")
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_LARGEST_REQUEST = 1000


class _Answer(NamedTuple):
    body: bytes = b""
    kind: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


def _act(session: Session, method: str, path: str, body: bytes) -> _Answer:
    match method, path:
        case "GET", "/state":
            return _Answer(session.state().model_dump_json().encode(), "application/json")
        case "GET", "/view" if view := session.view():
            return _Answer(view.jpeg, "image/jpeg")
        case "GET", "/report":
            return _Answer(session.report().encode())
        case "POST", "/perch":
            session.set_perch(NewPerch.model_validate_json(body))
        case "POST", "/clock":
            session.set_clock(PhoneTime.model_validate_json(body))
        case "POST", "/end":
            session.end()
        case _:
            return _Answer(b"There is no such page.", status=HTTPStatus.NOT_FOUND)
    return _Answer()


class _Handler(BaseHTTPRequestHandler):
    """The password travels in a header, which no other web site can make a browser send."""

    timeout = 10

    def __init__(self, session: Session, password: str, turn: threading.Lock, *request: object) -> None:
        self._session, self._password, self._turn = session, password, turn
        super().__init__(*request)  # type: ignore[arg-type]

    def _answer(self) -> _Answer:
        if self.command == "GET" and self.path in _FILES:
            name, kind = _FILES[self.path]
            return _Answer((_STATIC / name).read_bytes(), f"{kind}; charset=utf-8")
        if not hmac.compare_digest(self.headers.get("X-Password", "").encode(), self._password.encode()):
            return _Answer(b"That is not this station's password.", status=HTTPStatus.FORBIDDEN)
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or len(length) > 9 or int(length) > _LARGEST_REQUEST:
            return _Answer(b"The request is too large.", status=HTTPStatus.CONTENT_TOO_LARGE)
        body = self.rfile.read(int(length))
        try:
            with self._turn:
                if self._session.is_over:
                    return _Answer(b"The page has closed.", status=HTTPStatus.GONE)
                self._session.note_use()
                return _act(self._session, self.command, self.path, body)
        except (RinglessError, ValidationError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error)
            return _Answer(reason.encode(), status=HTTPStatus.BAD_REQUEST)

    def do_GET(self) -> None:
        answer = self._answer()
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.kind)
        self.send_header("Content-Length", str(len(answer.body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", "default-src 'self'; img-src blob: data:; frame-ancestors 'none'")
        self.end_headers()
        self.wfile.write(answer.body)

    do_POST = do_GET

    def log_request(self, *_: object) -> None:
        """Two requests a second would push everything else out of the station's small log."""


class _Server(ThreadingHTTPServer):
    timeout = 0.5
    daemon_threads = False

    def server_bind(self) -> None:
        """HTTPServer would look its own name up, which takes long where there is no name server."""
        TCPServer.server_bind(self)


def serve_page(changes: Changes, data: Path, address: tuple[str, int]) -> None:
    """Until the person is done, or the time is up."""
    session, feed = Session(changes, data), LiveFeed(data)
    handler = partial(_Handler, session, page_password(changes.settings()), threading.Lock())
    with ExitStack() as until_the_end, _Server(address, handler) as server:
        notify("READY=1")
        while not session.is_over:
            server.handle_request()
            notify("WATCHDOG=1")
            # The daemons do nothing differently until a phone has given the password.
            if session.has_a_phone and not feed.watched:
                until_the_end.enter_context(feed.watching())
