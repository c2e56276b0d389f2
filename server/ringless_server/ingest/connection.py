"""One client's connection to the embedded broker, with the limits that amqtt lacks.

amqtt reads a packet of any size, queues without bound for a client that has stopped reading, never enforces
keep-alive, and retries a socket that has timed out without ever yielding. So it never sees the socket: it reads and
writes through this adapter, to which every kind of trouble is the end of the stream.
"""

import asyncio
import ssl
import time
import uuid

from amqtt.adapters import ReaderAdapter, WriterAdapter
from amqtt.mqtt.connack import NOT_AUTHORIZED, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket, ConnectPayload, ConnectVariableHeader

from ringless_shared.protocol.messages import MAX_PACKET_BYTES, SERVER_QUEUE_BYTES, SERVER_USER

LOGIN_SECONDS = 30
_LOGIN_BYTES = 4096
_LONGEST_KEEP_ALIVE = 600
_STATION_QUEUE_BYTES = 2 * MAX_PACKET_BYTES


class Connection(ReaderAdapter, WriterAdapter):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.client_id = uuid.uuid4().hex
        self._largest_read = self._largest_queue = _LOGIN_BYTES
        self._deadline = time.monotonic() + LOGIN_SECONDS
        self._silence_allowed: float | None = None
        self._replayed = b""
        self._dropped = False

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def admit(self, login: ConnectPacket) -> None:
        """Lift the limits on a stranger, and give amqtt a harmless copy of the login to read.

        The copy has no last will, which amqtt would send to any topic, and a client id of its own, so that it cannot
        take over another client's session.
        """
        self._largest_read = MAX_PACKET_BYTES
        self._largest_queue = SERVER_QUEUE_BYTES if login.username == SERVER_USER else _STATION_QUEUE_BYTES
        # MQTT allows a silence of one and a half keep-alive periods.
        self._silence_allowed = 1.5 * min(login.keep_alive or _LONGEST_KEEP_ALIVE, _LONGEST_KEEP_ALIVE)
        self._deadline = time.monotonic() + self._silence_allowed
        header = ConnectVariableHeader(proto_name=login.proto_name, proto_level=login.proto_level)
        header.clean_session_flag = header.username_flag = True
        payload = ConnectPayload(self.client_id, username=login.username)
        self._replayed = bytes(ConnectPacket(variable_header=header, payload=payload).to_bytes())

    async def refuse(self) -> None:
        self.write(ConnackPacket.build(0, NOT_AUTHORIZED).to_bytes())
        self._writer.close()
        await self._writer.wait_closed()

    def drop(self) -> None:
        self._dropped = True
        self._writer.transport.abort()

    async def read(self, n: int = -1) -> bytes:
        """Exactly `n` bytes, or none once the connection has ended."""
        if not 0 <= n <= self._largest_read:
            self.drop()
        if self._replayed:
            replayed, self._replayed = self._replayed[:n], self._replayed[n:]
            return replayed
        data = bytearray()
        while len(data) < n and not self._dropped:
            try:
                piece = await self._reader.read(n - len(data))
            except OSError:
                piece = b""
            if not piece:
                self.drop()
            elif self._silence_allowed:  # Any byte counts, since one packet may take minutes on a slow link.
                self._deadline = time.monotonic() + self._silence_allowed
            data += piece
        return b"" if self._dropped else bytes(data)

    def feed_eof(self) -> None:
        self.drop()

    def write(self, data: bytes) -> None:
        if self._dropped or self._writer.is_closing():
            return
        self._writer.write(data)
        if self._writer.transport.get_write_buffer_size() > self._largest_queue:
            self.drop()

    async def drain(self) -> None:
        """It never waits, because amqtt keeps every client's messages in memory while it waits for one client."""

    def get_peer_info(self) -> tuple[str, int] | None:
        peer = self._writer.get_extra_info("peername")
        return peer and peer[:2]

    def get_ssl_info(self) -> ssl.SSLObject | None:
        return self._writer.get_extra_info("ssl_object")

    async def close(self) -> None:
        self.drop()
