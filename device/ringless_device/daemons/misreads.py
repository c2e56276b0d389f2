"""Catching a digit that noise changed, on readers that send no checksum."""

from collections import Counter, deque

from ringless_shared.records import TAG_PRESENCE_SECONDS, Read

HOLD_SECONDS = 0.8


def _resembles(tag: str, true: str) -> bool:
    if len(tag) != len(true):
        return true.endswith(tag)
    return 0 < sum(digit != other for digit, other in zip(tag, true, strict=True)) <= 2


class Misreads:
    """A tag that has never been seen waits a moment for a second read.

    If none comes it is still a read, unless it is nearly a well-known tag that was there at the same time.
    """

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._held: dict[str, tuple[Read, float]] = {}
        self._recent: deque[Read] = deque(maxlen=32)
        self.caught = 0

    def sift(self, reads: list[Read], now: float) -> list[Read]:
        """The reads that may now be recorded."""
        passed = []
        for read in reads:
            if earlier := self._held.pop(read.tag, None):
                passed.append(self._pass(earlier[0]))
            if read.tag in self._counts:
                passed.append(self._pass(read))
            else:
                self._held[read.tag] = read, now
        for tag, (read, since) in list(self._held.items()):
            if now - since >= HOLD_SECONDS:
                del self._held[tag]
                if any(self._explains(other, read) for other in self._recent):
                    self.caught += 1
                else:
                    passed.append(self._pass(read))
        return passed

    def _pass(self, read: Read) -> Read:
        self._counts[read.tag] += 1
        self._recent.append(read)
        return read

    def _explains(self, other: Read, read: Read) -> bool:
        near = abs(other.stamp.monotonic - read.stamp.monotonic) <= TAG_PRESENCE_SECONDS
        return near and self._counts[other.tag] > 1 and _resembles(read.tag, other.tag)
