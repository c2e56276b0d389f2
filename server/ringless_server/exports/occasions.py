"""The occasions of a capture history."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from ringless_shared.errors import RinglessError

type Stated = tuple[date, date | None]
"""An occasion's first day, and its last if that was given."""


def read_occasions(texts: Sequence[str]) -> list[Stated]:
    """Dates, or ranges such as 2025-05-01..2025-05-07, with commas between them."""
    found: list[Stated] = []
    for text in filter(None, (part.strip() for listed in texts for part in listed.split(","))):
        try:
            first, *last = (date.fromisoformat(day.strip()) for day in re.split(r"\.\.|/", text, maxsplit=1))
        except ValueError:
            raise RinglessError(f"{text!r} is no occasion. Write 2025-05-01, or 2025-05-01..2025-05-07.") from None
        if last and last[0] < first:
            raise RinglessError(f"the occasion {text} ends before it begins")
        found.append((first, last[0] if last else None))
    found.sort(key=lambda occasion: occasion[0])
    for (first, end), (following, _) in pairwise(found):
        if (end or first) >= following:
            raise RinglessError(f"the occasions that begin on {first} and {following} overlap")
    return found


@dataclass(frozen=True)
class Occasions:
    """Each has its first and last day. `length` is None if they were given as dates."""

    days: list[tuple[date, date]]
    length: int | None

    @classmethod
    def regular(cls, first: date, last: date, length: int) -> "Occasions":
        starts = range(first.toordinal(), last.toordinal() + 1, length)
        ends = (min(start + length - 1, last.toordinal()) for start in starts)
        return cls(list(zip(map(date.fromordinal, starts), map(date.fromordinal, ends), strict=True)), length)

    @classmethod
    def stated(cls, given: list[Stated], last: date) -> "Occasions":
        """One with no last day runs until the next begins, or until `last`."""
        ends = [*(following - timedelta(1) for following, _ in given[1:]), max(last, given[-1][0])]
        return cls([(first, end or default) for (first, end), default in zip(given, ends, strict=True)], None)

    def __len__(self) -> int:
        return len(self.days)

    def of(self, day: date) -> int | None:
        """Numbered from 0. None for a day between occasions."""
        place = bisect_right(self.days, (day, date.max)) - 1
        return place if place >= 0 and day <= self.days[place][1] else None

    @property
    def heading(self) -> str:
        if self.length:
            return f"{len(self)} occasions of {self.length} days, from {self.days[0][0]} to {self.days[-1][1]}"
        apart = " ".join(str((later - earlier).days) for (earlier, _), (later, _) in pairwise(self.days))
        listed = ", ".join(f"{first} to {last}" for first, last in self.days)
        return f"{len(self)} occasions: {listed}" + (f". Days between their starts: {apart}" if apart else "")
