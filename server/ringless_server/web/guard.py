"""Who may ask: anyone on this machine while the pages listen on loopback, and otherwise only those who log in."""

import base64
import getpass
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ringless_server.study.folder import Study
from ringless_server.web.users import may_log_in
from ringless_shared.settings.files import is_loopback

MOST_BODY_BYTES = 1_000_000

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


class Guard:
    """It puts the name of whoever is asking in the request's state, as `user`."""

    def __init__(self, app: ASGIApp, study: Study) -> None:
        self._app, self._study = app, study

    def _user(self, headers: Headers) -> str | None:
        if self._study.settings.web.is_local:
            return getpass.getuser()
        scheme, _, token = headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            name, _, password = base64.b64decode(token).decode().partition(":")
            if scheme.lower() == "basic" and may_log_in(self._study, name, password):
                return name.lower()
        return None

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._study.settings.web.is_local and not _names_this_machine(headers.get("host", "")):
            return PlainTextResponse("Use 127.0.0.1 or localhost in the address.", 400)
        if is_cross_site(scope["method"], headers):
            return PlainTextResponse("Other sites may not use this one.", 403)
        if (user := await run_in_threadpool(self._user, headers)) is None:
            challenge = {"WWW-Authenticate": 'Basic realm="Ringless", charset="UTF-8"'}
            return PlainTextResponse("Log in. `ringless user add NAME` makes a password.", 401, challenge)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return PlainTextResponse(f"A request states its length, of {MOST_BODY_BYTES} bytes at most.", 413)
        scope.setdefault("state", {})["user"] = user
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (await self._refusal(scope) or self._app)(scope, receive, send_guarded)
