"""Who may ask: anyone on this machine while the pages listen on loopback, and otherwise only those who log in."""

import base64
import getpass
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ringless_server.html_templates import templates
from ringless_server.study.folder import Study
from ringless_server.web.users import User, user_of_session, user_with_password
from ringless_shared.settings.files import is_loopback

MOST_BODY_BYTES = 1_000_000
LOGIN, STATIC, UPLOADS = "/api/login", "/static/", "/api/uploads/"
NEVER_KEEP = {"Cache-Control": "no-store"}

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_cross_site(method: str, headers: Mapping[str, str]) -> bool:
    """Another site may link to a page, and nothing more. Programs send none of these headers."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
    if origin is not None and origin.partition("://")[2] != headers.get("host"):
        return True
    a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return site not in ("same-origin", "none") and not a_link


def _names_this_machine(host: str) -> bool:
    """Otherwise a web page could point its own host name at this machine, and so be of the same origin."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or (name[:1] in "1:" and name != "::" and is_loopback(name))
    return False


def session_cookie(study: Study) -> str:
    """Browsers share cookies between ports, and one machine may serve several studies."""
    return f"session-{study.settings.api_port}"


def _ask_to_log_in(request: HTTPConnection) -> Response:
    if not request.url.path.startswith("/api/"):
        return HTMLResponse(templates.get_template("pages/login.html").render(study="Ringless"), 401, NEVER_KEEP)
    # A browser would answer the challenge with a dialog of its own, and could then never be logged out.
    challenge = (
        {} if "sec-fetch-site" in request.headers else {"WWW-Authenticate": 'Basic realm="Ringless", charset="UTF-8"'}
    )
    return JSONResponse({"detail": "you are not logged in", "stale": True}, 401, challenge)


class Guard:
    """It puts whoever is asking in the request's state, as `user`."""

    def __init__(self, app: ASGIApp, study: Study) -> None:
        self._app, self._study = app, study

    def _user(self, request: HTTPConnection) -> User | None:
        if self._study.settings.web.is_local:
            return User(getpass.getuser(), "manager")
        session = request.cookies.get(session_cookie(self._study))
        if session and (user := user_of_session(self._study, session)):
            return user
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            name, _, password = base64.b64decode(token).decode().partition(":")
            return user_with_password(self._study, name, password) if scheme.lower() == "basic" else None
        return None

    async def _refusal(self, scope: Scope) -> Response | None:
        request = HTTPConnection(scope)
        headers, path = request.headers, scope["path"]
        if self._study.settings.web.is_local and not _names_this_machine(headers.get("host", "")):
            return PlainTextResponse("Use 127.0.0.1 or localhost in the address.", 400)
        if is_cross_site(scope["method"], headers):
            return PlainTextResponse("Other sites may not use this one.", 403)
        if path != LOGIN and not path.startswith(STATIC):
            if (user := await run_in_threadpool(self._user, request)) is None:
                return _ask_to_log_in(request)
            request.state.user = user
        too_long = int(headers.get("content-length", 0)) > MOST_BODY_BYTES and not path.startswith(UPLOADS)
        if too_long or "transfer-encoding" in headers:
            return PlainTextResponse(f"A request states its length, of {MOST_BODY_BYTES} bytes at most.", 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (await self._refusal(scope) or self._app)(scope, receive, send_guarded)
