"""The pages and the API as one application."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ringless_server.web.dashboard import Dashboard
from ringless_server.web.guard import STATIC, Guard
from ringless_server.web.routing import Forbidden, render
from ringless_server.web.stale import Stale
from ringless_server.web.views import (
    bird_changes,
    birds,
    boxes,
    census,
    changes,
    exports,
    imports,
    media,
    models,
    review,
    season,
    station,
    stations,
    users,
)
from ringless_shared.errors import RinglessError, explain

_VIEWS = (
    stations,
    station,
    birds,
    bird_changes,
    review,
    boxes,
    models,
    census,
    season,
    imports,
    exports,
    changes,
    users,
    media,
)


def make_app(dashboard: Dashboard) -> FastAPI:
    # FastAPI's own pages of documentation would fetch their scripts from the internet.
    app = FastAPI(
        title="Ringless", version=version("ringless"), openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.dashboard = dashboard
    app.add_middleware(Guard, study=dashboard.study)
    for part in _VIEWS:
        app.include_router(part.router)
    # Windows takes these from its registry, where other programs change them, and a browser then refuses the file.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    # Windows takes these from its registry, where they are often wrong, and a browser then refuses the files.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount(STATIC.rstrip("/"), StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(RinglessError)
    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: Exception) -> Response:
        text = explain(error).replace("body.", "") if isinstance(error, RequestValidationError) else str(error)  # type: ignore[arg-type]
        status = 403 if isinstance(error, Forbidden) else 400
        if request.url.path.startswith("/api/"):
            return JSONResponse({"detail": text, "stale": isinstance(error, Stale)}, status)
        return render(dashboard, "problem", request.state.user, text, status)

    return app
