"""Each page is one function, whose answer is JSON under `/api` and is put into a template without it."""

import secrets
from collections.abc import Callable
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from ringless_server.html_templates import templates
from ringless_server.web.dashboard import Dashboard
from ringless_shared.errors import RinglessError


async def _dashboard(request: Request) -> Dashboard:
    return request.app.state.dashboard


async def _author(request: Request) -> str:
    """With no login, people who share a machine say who they are: a page in a header, and otherwise in a cookie."""
    in_tab = unquote(request.headers.get("x-ringless-author", ""))
    if not request.app.state.dashboard.study.settings.web.is_local:
        if request.method == "POST" and in_tab and in_tab != request.state.user:
            raise RinglessError(f"this page is {in_tab}'s, and {request.state.user} has logged in since. Reload it.")
        return request.state.user
    given = in_tab or unquote(request.cookies.get("author", ""))
    return "".join(filter(str.isprintable, given)).strip()[:60] or request.state.user


async def _browser(request: Request) -> str | None:
    """A random name that tells browsers apart. A program that calls the API has none."""
    if request.url.path.startswith("/api/"):
        return None
    return request.cookies.get("browser", "")[:32] or secrets.token_hex(16)


TheDashboard = Annotated[Dashboard, Depends(_dashboard)]
Author = Annotated[str, Depends(_author)]
Browser = Annotated[str | None, Depends(_browser)]


class Done(BaseModel):
    """`change` is the number to undo it by, `page` is the one to show next, and `link` shows what was done."""

    text: str
    change: int | None = None
    page: str | None = None
    link: str | None = None


def render(dashboard: Dashboard, template: str, author: str, view: object, status: int = 200) -> HTMLResponse:
    def when(utc: float | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
        return dashboard.study.local(utc).strftime(pattern) if utc else "never"

    facts = {
        "study": dashboard.study.folder.resolve().name,
        "local": dashboard.study.settings.web.is_local,
        "author": author,
        "manages": True,
    }
    return HTMLResponse(
        templates.get_template(f"pages/{template}.html").render(view=view, when=when, template=template, **facts),
        status,
    )


def page[View: Callable[..., BaseModel]](
    router: APIRouter, name: str, path: str | None = None
) -> Callable[[View], View]:
    def register(view: View) -> View:
        @router.get(path or f"/{name}", include_in_schema=False)
        def as_html(
            dashboard: TheDashboard, author: Author, browser: Browser, content: Annotated[BaseModel, Depends(view)]
        ) -> HTMLResponse:
            response = render(dashboard, name, author, content)
            response.set_cookie("browser", str(browser), httponly=True)
            # Otherwise the Back button would show an old state.
            response.headers["Cache-Control"] = "no-store"
            return response

        router.get(f"/api/{name}")(view)
        return view

    return register
