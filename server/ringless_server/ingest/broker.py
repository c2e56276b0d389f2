"""The embedded MQTT broker: TLS, a password per station, and each station kept to its own topics.

Ringless accepts the connections and checks the logins. amqtt routes the messages of the clients that got in.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt.connect import ConnectPacket
from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin
from amqtt.session import Session
from sqlalchemy.exc import DBAPIError

from ringless_server.fleet.credentials import admitted, digest
from ringless_server.ingest.connection import LOGIN_SECONDS, Connection
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import messages

_LISTENER = "default"


class AccessRules(BaseAuthPlugin, BaseTopicPlugin):
    """An amqtt plugin."""

    async def authenticate(self, *, session: Session) -> bool:
        """Only clients whose password has been checked reach amqtt."""
        return True

    async def topic_filtering(self, *, session: Session, topic: str, action: Action) -> bool:
        own = (messages.up if action == Action.PUBLISH else messages.down)(session.username, "+")
        return session.username == messages.SERVER_USER or topic.rpartition("/")[0] == own.rpartition("/")[0]


class _Router(Broker):
    async def retain_message(self, *_message: object, **_options: object) -> None:
        """Ringless retains nothing, and retained messages would let a station fill the memory."""


class _Listener:
    """It asks the database for the passwords, so that a station is let in, or thrown out, with no restart."""

    def __init__(self, study: Study, router: Broker) -> None:
        self._study, self._router = study, router
        self.connections: set[Connection] = set()
        self._logins: dict[Connection, tuple[str, str]] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(connection := Connection(reader, writer))
        try:
            with suppress(OSError, ValueError, DBAPIError, AMQTTError, CodecError, MQTTError, NoDataError):
                await self._log_in_and_route(connection)
        finally:
            connection.drop()
            self.connections.discard(connection)
            self._logins.pop(connection, None)
            # After a malformed topic amqtt hangs up, but would keep the session for ever.
            session, _ = self._router.sessions.get(connection.client_id, (None, None))
            if session and session.transitions.is_connected():
                session.transitions.disconnect()

    async def _log_in_and_route(self, connection: Connection) -> None:
        login = await ConnectPacket.from_stream(connection)
        user, password = login.username or "", digest(login.password or "")
        if (await asyncio.to_thread(admitted, self._study)).get(user) != password:
            await connection.refuse()
            return
        self._logins[connection] = user, password
        connection.admit(login)
        await self._router.external_connected(connection, connection, _LISTENER)

    async def drop_the_silent(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            for connection in self.connections:
                if connection.overdue:
                    connection.drop()

    async def drop_the_revoked(self) -> None:
        while True:
            await asyncio.sleep(1)
            with suppress(DBAPIError, OSError):
                present = list(self._logins.items())
                passwords = await asyncio.to_thread(admitted, self._study)
                for connection, (user, password) in present:
                    if passwords.get(user) != password:
                        connection.drop()


@asynccontextmanager
async def embedded_broker(study: Study) -> AsyncIterator[None]:
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    router = _Router({"listeners": {_LISTENER: {"type": "external"}}, "plugins": {f"{__name__}.AccessRules": {}}})
    listener, host, port = _Listener(study, router), study.settings.broker.listen, study.settings.broker.port
    try:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(study.keys.certificate, study.keys.certificate_key)
        server = await asyncio.start_server(
            listener.serve, host, port, ssl=tls, ssl_handshake_timeout=LOGIN_SECONDS, start_serving=False
        )
        await router.start()
        await server.start_serving()
    except OSError as error:
        raise RinglessError(f"the broker cannot listen on {host}:{port}: {error}") from None
    watches = asyncio.gather(listener.drop_the_silent(), listener.drop_the_revoked(), return_exceptions=True)
    try:
        yield
    finally:
        watches.cancel()
        server.close()
        for connection in listener.connections:
            connection.drop()
        await router.shutdown()
