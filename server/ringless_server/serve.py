"""`ringless serve`: the broker, the exchange with stations and the pages, in one process."""

import asyncio
import logging
import socket
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from ringless_server.ingest.broker import embedded_broker
from ringless_server.ingest.exchange import Exchange
from ringless_server.study.certificates import fingerprint
from ringless_server.study.folder import Study
from ringless_server.web.app import make_app
from ringless_server.web.command_forms import CommandForms
from ringless_server.web.dashboard import Dashboard
from ringless_shared.errors import RinglessError
from ringless_shared.systemd import notify

log = logging.getLogger(__name__)


def _certificate_and_key(study: Study) -> tuple[Path | None, Path | None]:
    pages = study.settings.web
    if pages.is_local:
        return None, None
    log.info("Each visitor needs a password from `ringless user add NAME`")
    if pages.certificate and pages.key:
        return study.folder / pages.certificate, study.folder / pages.key
    log.info(
        "Browsers will ask about the certificate. Its SHA-256 fingerprint is %s",
        fingerprint(study.keys.certificate.read_bytes()),
    )
    return study.keys.certificate, study.keys.certificate_key


async def serve(study: Study, with_broker: bool, commands: CommandForms) -> None:
    async with AsyncExitStack() as stack:
        try:
            stack.enter_context(FileLock(study.folder / "serve.lock", timeout=1))
        except Timeout:
            raise RinglessError("this study is already being served") from None
        port, pages = study.settings.api_port, study.settings.web
        family = socket.AF_INET6 if ":" in pages.listen else socket.AF_INET
        try:
            listener = stack.enter_context(socket.create_server((pages.listen, port), family=family))
        except OSError as error:
            raise RinglessError(f"the API cannot use port {port} ({error.strerror}). Change api_port.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms for an ACK.
        if with_broker and not study.settings.external_broker:
            await stack.enter_async_context(embedded_broker(study))
            log.info("Broker on port %d", study.settings.broker.port)
        log.info("Pages at %s://%s:%d/", "http" if pages.is_local else "https", pages.listen, port)
        dashboard, (certificate, key) = Dashboard(study, commands), _certificate_and_key(study)
        web = uvicorn.Server(
            uvicorn.Config(
                make_app(dashboard),
                log_level="warning",
                proxy_headers=False,
                lifespan="off",
                ws="none",
                ssl_certfile=certificate,
                ssl_keyfile=key,
            )
        )
        stop = threading.Event()
        exchange = asyncio.ensure_future(asyncio.to_thread(Exchange(study).run, stop))
        # A server that no longer stores anything must not look alive.
        exchange.add_done_callback(lambda _: setattr(web, "should_exit", True))
        threading.Thread(target=dashboard.run, args=[stop], daemon=True).start()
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
