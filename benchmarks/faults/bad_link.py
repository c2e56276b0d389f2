"""A simulated link between stations and their broker. It is slow, or it spoils MQTT messages, on request.

It holds the study's key, so it can open the TLS on both sides and see each message.
"""

import asyncio
import ssl
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from typing import Self

from ringless_server.study.folder import Study

_PUBLISH = 3
_TLS_AND_TCP = 1.05


async def _packet(reader: asyncio.StreamReader) -> bytes:
    head, size, shift = await reader.readexactly(1), 0, 0
    while True:
        head += await reader.readexactly(1)
        size, shift = size | (head[-1] & 127) << shift, shift + 7
        if head[-1] < 128:
            return head + await reader.readexactly(size)


class BadLink:
    """`mishaps` are done to the next messages that suit them, and counted in `done`."""

    def __init__(self, study: Study, bits_per_second: float = float("inf"), round_trip: float = 0) -> None:
        self._study, self._rate, self._delay = study, bits_per_second / 8, round_trip / 2
        self._server_side = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._server_side.load_cert_chain(study.keys.certificate, study.keys.certificate_key)
        self._client_side = ssl.create_default_context(cadata=study.keys.authority)
        self._client_side.check_hostname = False
        self._wires: set[asyncio.StreamWriter] = set()
        self._loop = asyncio.new_event_loop()
        self.mishaps: deque[str] = deque()
        self.done = Counter[str]()
        self.chunk_bytes_up, self.stalled_until = 0, 0.0

    def __enter__(self) -> Self:
        listening = asyncio.start_server(self._connected, "127.0.0.1", 0, ssl=self._server_side)
        self._server = self._loop.run_until_complete(listening)
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        async def end() -> None:
            self._server.close()
            for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def cut(self) -> None:
        for wire in list(self._wires):
            self._loop.call_soon_threadsafe(wire.transport.abort)

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wires, tasks = [writer], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                port = self._study.settings.broker.port
                answers, onward = await asyncio.open_connection("127.0.0.1", port, ssl=self._client_side)
                wires.append(onward)
                self._wires.update(wires)
                for source, target in ((reader, onward), (answers, writer)):
                    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
                    tasks += map(asyncio.ensure_future, (self._take(source, queue), self._give(queue, target)))
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            for wire in wires:
                self._wires.discard(wire)
                wire.transport.abort()

    def _mishap(self, packet: bytes) -> str | None:
        suits = packet[0] >> 4 == _PUBLISH and self.mishaps
        if suits and (self.mishaps[0] != "damaged chunk" or b"/chunk" in packet[:80]):
            self.done[self.mishaps[0]] += 1
            return self.mishaps.popleft()
        return None

    async def _take(self, reader: asyncio.StreamReader, queue: "asyncio.Queue[tuple[float, bytes]]") -> None:
        free_at, overtaken = 0.0, list[bytes]()
        with suppress(OSError, asyncio.IncompleteReadError):
            while packet := await _packet(reader):
                self.chunk_bytes_up += len(packet) * (b"/up/chunk" in packet[:80])
                mishap, packets = self._mishap(packet), [packet]
                if mishap == "damaged chunk":
                    packets = [packet[:-1] + bytes([packet[-1] ^ 1])]
                elif mishap == "repeated message":
                    packets, overtaken = [packet, packet], [*overtaken, packet]
                elif mishap == "reordered message":
                    packets, overtaken = [], [packet, *overtaken]
                elif mishap == "lost message":
                    packets = []
                else:
                    packets, overtaken = [packet, *overtaken], []
                for due in packets:
                    free_at = max(free_at, time.monotonic()) + _TLS_AND_TCP * len(due) / self._rate
                    queue.put_nowait((free_at + self._delay, due))

    async def _give(self, queue: "asyncio.Queue[tuple[float, bytes]]", writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while True:
                due, packet = await queue.get()
                while (wait := max(due, self.stalled_until) - time.monotonic()) > 0:
                    await asyncio.sleep(min(wait, 0.1))
                writer.write(packet)
                await writer.drain()
