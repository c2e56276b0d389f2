"""What each make of reader says on its wire, as tags. Bytes may arrive in any pieces."""

import operator
import re
from functools import reduce

from ringless_shared.settings.station import ReaderSettings
from ringless_shared.tags import parse_tag

_LONGEST_LINE = 256
_SPOILT = b"\xff"
_ISO_START = re.compile(rb"[0-9]{3}[._][0-9]{0,2}")


class Rfidlog:
    """A line for each read, ending in a carriage return."""

    greeting = poll = b""
    has_checksum = False

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes, now: float) -> list[str]:
        parts = (self._rest + data).replace(b"\n", b"\r").split(b"\r")
        # Noise may break an ISO tag's line, and its last ten digits look like a whole EM4100 tag.
        for index in range(1, len(parts)):
            if _ISO_START.fullmatch(parts[index - 1]):
                parts[index] = _SPOILT + parts[index]
        *lines, rest = parts
        self._rest = rest if len(rest) <= _LONGEST_LINE else _SPOILT
        texts = ((line if len(line) <= _LONGEST_LINE else _SPOILT).decode("ascii", "replace") for line in lines if line)
        return [tag for text in texts if (tag := self._tag_in(text, now))]

    def pause(self) -> None:
        """The wire has fallen silent. Halves of two lines could otherwise join into a tag."""
        self._rest = _SPOILT if self._rest else b""

    def start_in_mid_line(self) -> None:
        self._rest = _SPOILT

    def _tag_in(self, line: str, now: float) -> str | None:
        return parse_tag(line)


class Pattern(Rfidlog):
    def __init__(self, pattern: str) -> None:
        super().__init__()
        self._pattern = re.compile(pattern)

    def _tag_in(self, line: str, now: float) -> str | None:
        match = self._pattern.fullmatch(line.strip())
        return parse_tag((match["tag"] or "").replace(" ", "_")) if match and line.isascii() else None


class RfidrwE(Rfidlog):
    """It sends a tag once, on entry. Asked whether a tag is there, it says OK, and that is taken as another read."""

    poll = b"LTG\r"

    def __init__(self, tags: str) -> None:
        super().__init__()
        self.greeting = b"SD0\r" if tags == "em4100" else b"SD2\r"
        self._tag: str | None = None
        self._heard = 0.0

    def _tag_in(self, line: str, now: float) -> str | None:
        # OK does not say which tag. After a garbled line or a silence it may be the next bird's.
        self._tag = (self._tag if now - self._heard <= 1 else None) if line == "OK" else parse_tag(line)
        self._heard = now
        return self._tag


class Rdm6300(Rfidlog):
    """STX, ten hex digits, their XOR in two more, and ETX."""

    has_checksum = True
    _FRAME = re.compile(rb"\x02([0-9A-Fa-f]{12})\x03")
    _REPEAT_SECONDS = 0.25
    """It repeats a tag many times a second, which would only fill the card."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[str | None, float] = None, 0

    def feed(self, data: bytes, now: float) -> list[str]:
        data, tags = self._rest + data, []
        self._rest = data[-13:]
        for frame in self._FRAME.findall(data):
            tag = None if reduce(operator.xor, bytes.fromhex(frame.decode())) else parse_tag(frame[:10].decode())
            if tag and (tag != self._last[0] or now - self._last[1] >= self._REPEAT_SECONDS):
                self._last = tag, now
                tags.append(tag)
        return tags


def protocol_for(settings: ReaderSettings) -> Rfidlog:
    if settings.pattern:
        return Pattern(settings.pattern)
    if settings.model == "rfidrw-e":
        return RfidrwE(settings.tags)
    return Rdm6300() if settings.model == "rdm6300" else Rfidlog()
