"""`ringless serve`: the broker, the exchange with stations and the API, in one process."""

import asyncio
import logging
import socket
import threading
from contextlib import AsyncExitStack

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from filelock import FileLock, Timeout

from ringless_server.broker import embedded_broker
from ringless_server.exchange import Exchange
from ringless_server.status import Status, study_status
from ringless_server.study import Study
from ringless_shared.errors import RinglessError
from ringless_shared.systemd import notify

log = logging.getLogger(__name__)


def make_api(study: Study) -> FastAPI:
    api = FastAPI(title="Ringless", docs_url=None, redoc_url=None)
    # Otherwise a web page could point its own host name at this machine and read the study.
    api.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @api.get("/api/status")
    def status() -> Status:
        return study_status(study)

    return api


async def serve(study: Study, with_broker: bool) -> None:
    async with AsyncExitStack() as stack:
        try:
            stack.enter_context(FileLock(study.folder / "serve.lock", timeout=1))
        except Timeout:
            raise RinglessError("this study is already being served") from None
        port = study.settings.api_port
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            raise RinglessError(f"the API cannot use port {port} ({error.strerror}). Change api_port.") from None
        if with_broker and not study.settings.external_broker:
            await stack.enter_async_context(embedded_broker(study))
            log.info("Broker on port %d", study.settings.broker.port)
        log.info("Status at http://127.0.0.1:%d/api/status", port)
        web = uvicorn.Server(uvicorn.Config(make_api(study), log_level="warning"))
        stop = threading.Event()
        exchange = asyncio.ensure_future(asyncio.to_thread(Exchange(study).run, stop))
        # A server that no longer stores anything must not look alive.
        exchange.add_done_callback(lambda _: setattr(web, "should_exit", True))
        notify("READY=1")
        try:
            await web.serve([listener])
        finally:
            stop.set()
            await exchange


async def serve_broker(study: Study) -> None:
    async with embedded_broker(study):
        log.info("Broker on port %d", study.settings.broker.port)
        await asyncio.Event().wait()
