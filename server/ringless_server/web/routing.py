"""Each page is one function, whose answer is JSON under `/api` and is put into a template without it."""

from collections.abc import Callable
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from ringless_server.html_templates import templates
from ringless_server.web.dashboard import Dashboard


async def _dashboard(request: Request) -> Dashboard:
    return request.app.state.dashboard


async def _author(request: Request) -> str:
    """With no login, people who share a machine say who they are in a cookie."""
    local = request.app.state.dashboard.study.settings.web.is_local
    given = "".join(filter(str.isprintable, unquote(request.cookies.get("author", "")))).strip()[:60]
    return given if local and given else request.state.user


TheDashboard = Annotated[Dashboard, Depends(_dashboard)]
Author = Annotated[str, Depends(_author)]


class Done(BaseModel):
    """`change` is the number to undo it by, and `page` the one to show next."""

    text: str
    change: int | None = None
    page: str | None = None


def render(dashboard: Dashboard, template: str, author: str, view: object, status: int = 200) -> HTMLResponse:
    def when(utc: float | None) -> str:
        return f"{dashboard.study.local(utc):%Y-%m-%d %H:%M}" if utc else "never"

    facts = {
        "study": dashboard.study.folder.resolve().name,
        "local": dashboard.study.settings.web.is_local,
        "author": author,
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
            dashboard: TheDashboard, author: Author, content: Annotated[BaseModel, Depends(view)]
        ) -> HTMLResponse:
            return render(dashboard, name, author, content)

        router.get(f"/api/{name}")(view)
        return view

    return register
