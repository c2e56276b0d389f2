"""One MQTT connection that comes back by itself, driven from its owner's loop."""

import logging
import socket
import ssl
import time
import uuid
from collections.abc import Iterator
from itertools import cycle

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import BaseModel

from ringless_shared.settings.files import BrokerAccess

log = logging.getLogger(__name__)

_HANDSHAKE_BYTES, _ATTEMPT_BYTES = 6000, 300


def _on_the_wire(topic: str, payload: bytes | bytearray) -> int:
    return round(1.06 * len(payload)) + len(topic) + 200


def _send_at_once(_client: Client, _data: object, wire: object) -> None:
    assert isinstance(wire, socket.socket)
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Link:
    """Everything goes at QoS 0: a broker's acknowledgement says nothing of the server, so receipts do that job."""

    def __init__(self, access: BrokerAccess, subscription: str) -> None:
        self._access = access
        self._subscription = subscription
        self._hosts = cycle(access.hosts)
        self._client: Client | None = None
        self._inbox: list[MQTTMessage] = []
        self._retry_at = 0.0
        self._failures = 0
        self.connections = 0
        self.bytes = 0
        """Both ways, with an allowance for what MQTT, TLS and TCP add."""
        self.problem = "it did not answer"
        self.ready = False

    def poll(self, seconds: float, most: int = 64) -> Iterator[tuple[str, bytes]]:
        """Wait up to `seconds` for traffic, then yield the topic and payload of each message."""
        if self._client is None and time.monotonic() >= self._retry_at:
            self._connect()
        if self._client is None:
            time.sleep(seconds)
            return
        for _ in range(most):
            waiting = len(self._inbox)
            if self._client.loop(0 if waiting else seconds) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._fail("the connection closed")
                break
            if len(self._inbox) == waiting:
                break
        arrived, self._inbox = self._inbox, []
        for message in arrived:
            self.bytes += _on_the_wire(message.topic, message.payload)
            yield message.topic, bytes(message.payload)

    def send(self, topic: str, message: BaseModel | bytes) -> None:
        if self._client is not None and self.ready:
            payload = message if isinstance(message, bytes) else message.model_dump_json().encode()
            self.bytes += _on_the_wire(topic, payload)
            self._client.publish(topic, payload)

    @property
    def congested(self) -> bool:
        """paho's queue has no bound, so senders hold back while the socket is not taking it."""
        return self._client is not None and self._client.want_write()

    def close(self) -> None:
        if self._client is not None:
            self._client.disconnect()
        self._client, self.ready = None, False

    def _connect(self) -> None:
        access = self._access
        # Brokers let whoever presents a client id evict its holder, so it must not be guessable.
        client = Client(CallbackAPIVersion.VERSION2, client_id=uuid.uuid4().hex[:23])
        client.username_pw_set(access.username, access.password)
        client.on_socket_open = _send_at_once
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        host = next(self._hosts)
        try:
            if access.tls:
                context = ssl.create_default_context(cadata=access.authority)
                # A study's own authority signs one server only, which may then move between addresses.
                context.check_hostname = access.authority is None
                client.tls_set_context(context)
            client.connect(host, access.port, keepalive=60)
        except (OSError, ValueError) as error:
            self.problem = f"{host}:{access.port}: {error}"
            self.bytes += _ATTEMPT_BYTES
            self._fail(self.problem)
        else:
            self._client = client
            self.bytes += _HANDSHAKE_BYTES

    def _on_connect(self, client: Client, _data: object, _flags: object, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            self.problem = f"it refused {self._access.username}: {reason}"
            log.error("The broker %s", self.problem.removeprefix("it "))
        else:
            client.subscribe(self._subscription)

    def _on_subscribe(self, _client: Client, _data: object, _id: int, reasons: list[ReasonCode], _more: object) -> None:
        if reasons[0].is_failure:
            log.error("The broker does not let %s read %s", self._access.username, self._subscription)
            return
        log.info("Connected to the broker")
        self.ready, self._failures = True, 0
        self.connections += 1

    def _fail(self, why: str) -> None:
        if self._failures < len(self._access.hosts):
            log.warning("No broker (%s); trying again", why)
        self.close()
        self._failures += 1
        self._retry_at = time.monotonic() + min(30, 0.5 * self._failures)
