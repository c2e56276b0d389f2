"""The embedded MQTT broker: TLS, a password per station, and each station kept to its own topics."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import BrokerError
from sqlalchemy.exc import DBAPIError

from ringless_server.fleet.credentials import admitted, digest
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import messages

_LOGIN_SECONDS, _LOGIN_BYTES = 30, 4096


class _Reader(StreamReaderAdapter):
    """amqtt would read a packet of any size into memory, even from someone who has not logged in."""

    def __init__(self, reader: asyncio.StreamReader, wire: asyncio.StreamWriter) -> None:
        super().__init__(reader)
        self.wire, self.most = wire, _LOGIN_BYTES
        self.deadline = asyncio.get_running_loop().call_later(_LOGIN_SECONDS, wire.transport.abort)

    async def read(self, n: int = -1) -> bytes:
        if n > self.most:
            raise ConnectionAbortedError("the packet is too large")
        return await super().read(n)


class _Broker(Broker):
    """It asks the store, so that a station is let in, or thrown out, with no restart."""

    def __init__(self, study: Study, configuration: dict[str, Any]) -> None:
        super().__init__(configuration)
        self._study = study
        self._logged_in: dict[Any, tuple[str, str]] = {}

    async def stream_connected(self, reader: Any, writer: Any, listener_name: str) -> None:
        limited, adapter = _Reader(reader, writer), StreamWriterAdapter(writer)
        try:
            with suppress(OSError):
                await self._client_connected(listener_name, limited, adapter)
        finally:
            limited.deadline.cancel()
            self._logged_in.pop(writer, None)
            writer.close()

    async def _handle_client_session(self, reader: Any, writer: Any, session: Any, handler: Any, *more: Any) -> None:
        # amqtt would let a client take over a session before it checks the password.
        user, password = session.username or "", digest(session.password or "")
        if (await asyncio.to_thread(admitted, self._study)).get(user) != password:
            handler.attach(session, reader, writer)
            await handler.mqtt_connack_authorize(False)
            return
        reader.deadline.cancel()
        reader.most, self._logged_in[reader.wire] = messages.MAX_PACKET_BYTES, (user, password)
        await super()._handle_client_session(reader, writer, session, handler, *more)

    async def _authenticate(self, *_: Any) -> bool:
        return True

    async def _topic_filtering(self, session: Any, topic: str | None, action: Any) -> bool:
        own = (messages.up if action == Action.PUBLISH else messages.down)(session.username, "+")
        return session.username == messages.SERVER_USER or (topic or "").rpartition("/")[0] == own.rpartition("/")[0]

    async def _broadcast_message(self, session: Any, topic: str | None, *more: Any, **options: Any) -> None:
        # amqtt sends a client's last will to any topic that it named, unchecked.
        if session is None or await self._topic_filtering(session, topic=topic, action=Action.PUBLISH):
            await super()._broadcast_message(session, topic, *more, **options)

    async def retain_message(self, *_message: Any, **_options: Any) -> None:
        """Ringless retains nothing, and a retained will would get round the topic check."""

    async def throw_out_the_revoked(self) -> None:
        while True:
            await asyncio.sleep(1)
            with suppress(DBAPIError, OSError):
                present = list(self._logged_in.items())
                passwords = await asyncio.to_thread(admitted, self._study)
                for wire, (user, password) in present:
                    if passwords.get(user) != password:
                        wire.transport.abort()


@asynccontextmanager
async def embedded_broker(study: Study) -> AsyncIterator[None]:
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    address = f"{study.settings.broker.listen}:{study.settings.broker.port}"
    listener = {"bind": address, "ssl": True, "certfile": study.keys.certificate, "keyfile": study.keys.certificate_key}
    patience = {"session_expiry_interval": 60, "timeout_disconnect_delay": 60}
    broker = _Broker(study, {"listeners": {"default": listener}, "plugins": {}} | patience)
    try:
        await broker.start()
    except BrokerError as error:
        raise RinglessError(f"the broker cannot listen on {address}: {error.__cause__}") from None
    watch = asyncio.ensure_future(broker.throw_out_the_revoked())
    try:
        yield
    finally:
        watch.cancel()
        await broker.shutdown()
