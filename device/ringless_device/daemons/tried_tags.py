"""Keeping the tags that a person tries on the set-up page out of the study's data."""

from ringless_device.storage.journal import Journal
from ringless_device.storage.live_feed import LastTag, LiveFeed
from ringless_shared.records import Read


class TriedTags:
    """While the page is open, a tag that the station has lately recorded is a bird, and any other is being tried."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._feed = journal, LiveFeed(journal.folder)
        self._birds: set[str] | None = None

    def sift(self, reads: list[Read]) -> list[Read]:
        """The reads that are birds'."""
        if not self._feed.watched:
            self._birds = None
            return reads
        if self._birds is None:
            self._birds = self._journal.recent_tags()
        kept = [read for read in reads if read.tag in self._birds]
        if reads:
            self._feed.show(LastTag(tag=reads[-1].tag, recorded=reads[-1].tag in self._birds))
            self._journal.count_dropped("reads of tags tried on the set-up page, not recorded", len(reads) - len(kept))
        return kept
