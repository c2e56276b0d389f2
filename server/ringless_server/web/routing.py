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
from ringless_server.web.guard import NEVER_KEEP
from ringless_server.web.users import User
from ringless_shared.errors import RinglessError


async def _dashboard(request: Request) -> Dashboard:
    return request.app.state.dashboard


class Forbidden(RinglessError):
    """For someone whose role does not allow it."""


async def _visitor(request: Request) -> User:
    """With no login, people who share a machine say who they are: a page in a header, and otherwise in a cookie."""
    user, in_tab = request.state.user, unquote(request.headers.get("x-ringless-author", ""))
    if request.app.state.dashboard.study.settings.web.is_local:
        given = in_tab or unquote(request.cookies.get("author", ""))
        return user._replace(name="".join(filter(str.isprintable, given)).strip()[:60] or user.name)
    if request.method == "POST" and in_tab and in_tab != user.name:
        raise RinglessError(f"this page is {in_tab}'s, and {user.name} has logged in since. Reload it.")
    return user


Visitor = Annotated[User, Depends(_visitor)]


async def _manager(visitor: Visitor) -> str:
    if visitor.role != "manager":
        raise Forbidden(f"only a manager may do that, and {visitor.name} is a {visitor.role}")
    return visitor.name


async def _browser(request: Request) -> str | None:
    """A random name that tells browsers apart. A program that calls the API has none."""
    if request.url.path.startswith("/api/"):
        return None
    return request.cookies.get("browser", "")[:32] or secrets.token_hex(16)


TheDashboard = Annotated[Dashboard, Depends(_dashboard)]
Author = Annotated[str, Depends(_manager)]
"""The name of a manager. A route that reviewers may use takes a `Visitor`."""

Browser = Annotated[str | None, Depends(_browser)]


class Done(BaseModel):
    """`change` is the number to undo it by, `page` is the one to show next, and `link` shows what was done."""

    text: str
    change: int | None = None
    page: str | None = None
    link: str | None = None
    job: str | None = None
    """The name of the job that was started."""


def render(dashboard: Dashboard, template: str, visitor: User, view: object, status: int = 200) -> HTMLResponse:
    def when(utc: float | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
        return dashboard.study.local(utc).strftime(pattern) if utc else "never"

    facts = {
        "study": dashboard.study.folder.resolve().name,
        "local": dashboard.study.settings.web.is_local,
        "author": visitor.name,
        "manages": visitor.role == "manager",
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
            dashboard: TheDashboard, visitor: Visitor, browser: Browser, content: Annotated[BaseModel, Depends(view)]
        ) -> HTMLResponse:
            response = render(dashboard, name, visitor, content)
            response.set_cookie("browser", str(browser), httponly=True)
            # Otherwise the Back button would show an old state.
            response.headers.update(NEVER_KEEP)
            return response

        router.get(f"/api/{name}")(view)
        return view

    return register
