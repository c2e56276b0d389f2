"""Resumable transfer of files in chunks, the same in both directions.

The receiver appends a chunk only where its copy ends, and answers every chunk with how much it holds.
The sender keeps a window of chunks in flight and falls back to that answer when the link goes quiet.
So a message may be lost, repeated or overtaken, and either end may restart.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

CHUNK_BYTES = 32 * 1024
WINDOW_BYTES = 8 * CHUNK_BYTES
_HEADER = struct.Struct("!64sQ")


@dataclass(frozen=True)
class Chunk:
    key: str
    offset: int
    data: bytes

    def pack(self) -> bytes:
        body = _HEADER.pack(self.key.encode(), self.offset) + self.data
        return zlib.crc32(body).to_bytes(4) + body

    @classmethod
    def unpack(cls, payload: bytes) -> "Chunk":
        body = payload[4:]
        if len(body) < _HEADER.size or zlib.crc32(body).to_bytes(4) != payload[:4]:
            raise RinglessError("a chunk was damaged on the way")
        key, offset = _HEADER.unpack_from(body)
        return cls(key.rstrip(b"\0").decode("latin-1"), offset, body[_HEADER.size :])


def receive(chunk: Chunk, partial: Path, target: Path, size: int, sha256: str) -> int:
    """Take a chunk of the expected file and return the bytes now held. `target` appears only whole."""
    if target.exists():
        return size
    held = partial.stat().st_size if partial.exists() else 0
    if held < size and (chunk.offset > held or chunk.offset + len(chunk.data) <= held):
        return held
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab") as file:
        if held < size:
            held += file.write(chunk.data[held - chunk.offset :])
        if held < size:
            return held
        durable.flush(file)
    if durable.sha256(partial) != sha256:
        partial.unlink()
        return 0
    durable.move(partial, target)
    return size


class Patience:
    """How long to wait for an answer before sending again: longer after each silence."""

    SHORTEST, LONGEST = 3.0, 60.0

    def __init__(self) -> None:
        self._wait = self.SHORTEST
        self._since = 0.0

    def restart(self, now: float) -> None:
        self._since = now

    def answered(self, now: float) -> None:
        # Settle at a few times the link's own pace, so that a slow link is not flooded with repeats.
        self._wait = min(self.LONGEST, max(self.SHORTEST, self._wait * 0.9, 3 * (now - self._since)))
        self._since = now

    def exhausted(self, now: float) -> bool:
        if now - self._since < self._wait:
            return False
        self._wait, self._since = min(self.LONGEST, self._wait * 2), now
        return True


@dataclass
class _Outgoing:
    path: Path
    size: int
    held: int = 0
    sent: int = 0


class Sender:
    def __init__(self) -> None:
        self._files: dict[str, _Outgoing] = {}
        self._patience = Patience()

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, key: str) -> bool:
        return key in self._files

    def add(self, key: str, path: Path, size: int) -> None:
        self._files.setdefault(key, _Outgoing(path, size))

    def drop(self, key: str) -> None:
        self._files.pop(key, None)

    def start_over(self) -> None:
        """On a new connection: what was in flight is lost, and the old one's silences mean nothing."""
        self._patience = Patience()
        self._rewind()

    def _rewind(self) -> None:
        for file in self._files.values():
            file.sent = file.held

    def held(self, key: str, size: int, now: float) -> bool:
        """Note the receiver's answer. True when it has the whole file."""
        file = self._files.get(key)
        if file is None:
            return False
        if size > file.held:
            self._patience.answered(now)
        if size >= file.size:
            del self._files[key]
            return True
        file.sent = size if size < file.held else max(file.sent, size)
        file.held = size
        return False

    def due(self, now: float) -> Iterator[Chunk]:
        flying = sum(file.sent - file.held for file in self._files.values())
        if not flying:
            self._patience.restart(now)
        elif self._patience.exhausted(now):
            flying = 0
            self._rewind()
        for key, file in self._files.items():
            while file.sent < file.size and flying < WINDOW_BYTES:
                with file.path.open("rb") as source:
                    source.seek(file.sent)
                    chunk = Chunk(key, file.sent, source.read(CHUNK_BYTES))
                step = min(CHUNK_BYTES, file.size - file.sent)
                file.sent += step
                flying += step
                yield chunk
