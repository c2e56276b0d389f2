"""A station that vanishes without closing its connection, as one does when its mobile signal drops."""

import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ringless_server.fleet.credentials import server_access
from ringless_server.study.folder import Study
from ringless_shared.protocol import messages
from ringless_shared.protocol.link import Link
from ringless_shared.settings.files import BrokerAccess


def _subscribed(access: BrokerAccess, keep_alive: int) -> Client:
    client, answers = Client(CallbackAPIVersion.VERSION2), []
    client.username_pw_set(access.username, access.password)
    context = ssl.create_default_context(cadata=access.authority)
    context.check_hostname = False
    client.tls_set_context(context)
    client.on_subscribe = lambda *answer: answers.append(answer)
    client.connect(access.hosts[0], access.port, keep_alive)
    client.socket().setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.subscribe(messages.down(access.username, "+"))
    while not answers:
        if client.loop(0.05):
            raise ConnectionError("the broker hung up")
    return client


@contextmanager
def vanished_station(
    study: Study, access: BrokerAccess, broker: int, keep_alive: int, unread_bytes: int
) -> Iterator[Callable[[], bool]]:
    """It logs in, and then neither reads nor writes while `unread_bytes` are sent to it.

    Yields a function that says whether the broker, whose process id is given, has let go of its connection.
    """
    with closing(Link(server_access(study), messages.down("nobody", "+"))) as server:
        deadline = time.monotonic() + 60
        while not server.ready and time.monotonic() < deadline:
            list(server.poll(0.05))
        client = _subscribed(access, keep_alive)
        for _ in range(unread_bytes // 100_000):
            server.send(messages.down(access.username, "chunk"), bytes(100_000))
        while server.congested and time.monotonic() < deadline:
            list(server.poll(0.05))
        with closing(client.socket()) as wire:
            address = wire.getsockname()
            yield lambda: address not in [held.raddr for held in psutil.Process(broker).net_connections()]
