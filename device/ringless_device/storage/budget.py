"""What a metered link may carry in a day."""

from ringless_device.storage.journal import Journal

_MEDIA_SHARE = 0.8
"""The rest is kept for the records that are still to come that day."""

_SAVE_EVERY_BYTES = 20_000


class Budget:
    """Days are UTC's. The count outlives a restart."""

    def __init__(self, journal: Journal, daily_mb: float | None) -> None:
        self._journal, self._limit = journal, daily_mb * 1e6 if daily_mb else float("inf")
        self._day, self._spent = map(int, (journal.note("budget") or "0 0").split())
        self._saved, self._counted = self._spent, 0

    def follow_day(self, utc: float) -> None:
        if (day := int(utc // 86_400)) != self._day:
            self._day, self._spent = day, 0

    def count(self, total: int) -> None:
        """`total` is all that the link has carried since this object was made."""
        self._spent, self._counted = self._spent + total - self._counted, total
        if self._limit < float("inf") and abs(self._spent - self._saved) >= _SAVE_EVERY_BYTES:
            self._saved = self._spent
            self._journal.set_notes(budget=f"{self._day} {self._spent}")

    @property
    def allows_records(self) -> bool:
        return self._spent < self._limit

    @property
    def allows_media(self) -> bool:
        return self._spent < _MEDIA_SHARE * self._limit
