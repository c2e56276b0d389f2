"""Each page is one function, whose answer is JSON under `/api` and is put into a template without it."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from ringless_server.html_templates import templates
from ringless_server.web.dashboard import Dashboard

View = TypeVar("View", bound=Callable[..., BaseModel])


async def _desk(request: Request) -> Dashboard:
    return request.app.state.desk


async def _author(request: Request) -> str:
    """With no login, people who share a machine say who they are in a cookie."""
    local = request.app.state.desk.study.settings.web.is_local
    given = "".join(filter(str.isprintable, unquote(request.cookies.get("author", "")))).strip()[:60]
    return given if local and given else request.state.user


TheDesk = Annotated[Dashboard, Depends(_desk)]
Author = Annotated[str, Depends(_author)]


class Done(BaseModel):
    """`change` is the number to undo it by, and `page` where to look next."""

    text: str
    change: int | None = None
    page: str | None = None


def render(desk: Dashboard, template: str, author: str, view: object, status: int = 200) -> HTMLResponse:
    def when(utc: float | None) -> str:
        return f"{desk.study.local(utc):%Y-%m-%d %H:%M}" if utc else "never"

    facts = {"study": desk.study.folder.resolve().name, "local": desk.study.settings.web.is_local, "author": author}
    return HTMLResponse(
        templates.get_template(f"pages/{template}.html").render(view=view, when=when, template=template, **facts), status
    )


def page(router: APIRouter, name: str, path: str | None = None) -> Callable[[View], View]:
    def register(view: View) -> View:
        def as_html(author: str, **given: Any) -> HTMLResponse:
            return render(given["desk"], name, author, view(**given))

        author = inspect.Parameter("author", inspect.Parameter.KEYWORD_ONLY, annotation=Author)
        as_html.__signature__ = inspect.Signature([*inspect.signature(view).parameters.values(), author])  # type: ignore[attr-defined]
        router.get(path or f"/{name}", include_in_schema=False)(as_html)
        router.get(f"/api/{name}")(view)
        return view

    return register
