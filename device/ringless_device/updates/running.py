"""Which bundle the recogniser runs. The one before stays on the card, to go back to if this one fails or crashes."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.journal import Journal
from ringless_device.updates import trial
from ringless_device.updates.updater import bundle_folder, refuse
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

_MOST_DEATHS, _WITHIN_SECONDS = 3, 3600
_STEADY_AFTER_INPUTS = 20
_MARK_BYTES = 128


class Running:
    def __init__(self, settings: StationSettings, journal: Journal) -> None:
        self._settings, self._journal, self._boot = settings, journal, SystemClock(journal.folder).boot
        self.loaded: trial.Loaded | None = None
        self._inputs, self._since = 0, float("inf")
        self._mark = journal.folder / "at-work"
        if not self._mark.exists():
            self._mark.write_bytes(b" " * _MARK_BYTES)
        self._count_death()
        if interrupted := journal.note("trying"):
            # Once may be a power cut; twice is the bundle.
            if journal.note("suspect") == interrupted:
                self._give_up(interrupted, "the recogniser died twice while trying it")
            else:
                journal.set_notes(trying=None, suspect=interrupted)
        while self.loaded is None and (running := journal.note("running")):
            self._switch(running)

    def follow(self, now: float) -> None:
        """Switch to a bundle that has come, and say when the one that runs has proved steady."""
        received = self._journal.note("received")
        if received and received != (self.loaded and self.loaded.name):
            self._switch(received)
        self._since = min(self._since, now)
        if (loaded := self.loaded) and self._journal.note("steady") != loaded.name:
            proved = self._inputs >= _STEADY_AFTER_INPUTS or now - self._since >= loaded.limits.steady_seconds
            if proved:
                self._journal.set_notes(steady=loaded.name)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """A mark that is still there at the next start, in the same boot, means that the models killed the daemon."""
        self._set_mark(f"{self._boot} {self.loaded and self.loaded.name}")
        try:
            yield
        except (OSError, sqlite3.Error):  # The card's fault.
            self._set_mark("")
            raise
        self._set_mark("")
        self._inputs += 1

    def _set_mark(self, text: str) -> None:
        handle = os.open(self._mark, os.O_WRONLY)
        try:
            os.write(handle, text.encode().ljust(_MARK_BYTES))
        finally:
            os.close(handle)

    def _count_death(self) -> None:
        name, now = self._journal.note("running"), time.monotonic()
        if name and (here := self._mark.read_text(encoding="utf-8", errors="replace").split()) == [self._boot, name]:
            noted = (self._journal.note("deaths") or "").split()
            earlier = [death for death in noted[2:] if noted[:2] == here and now - float(death) < _WITHIN_SECONDS]
            if len(earlier) + 1 >= _MOST_DEATHS:
                self._give_up(name, f"it crashed the recogniser {_MOST_DEATHS} times within an hour")
            else:
                self._journal.set_notes(deaths=" ".join([*here, *earlier, str(now)]))
        self._set_mark("")

    def _switch(self, name: str) -> None:
        journal, running = self._journal, self._journal.note("running")
        journal.set_notes(trying=name)
        try:
            bundle.verify(bundle_folder(journal, name), self._settings.public_key)
        except RinglessError as error:
            # It was whole when it came, so the card is at fault and the server may send it again.
            log.error("%s", error)
            journal.set_notes(received=None, **self._without(name))
            return
        try:
            self.loaded = trial.load(self._settings, journal, name, new=name != running)
        except Exception as error:  # Whatever is wrong with it, a bundle that works goes on.
            self._give_up(name, str(error) or type(error).__name__)
            return
        previous = running if running not in (None, name) else journal.note("previous")
        journal.set_notes(trying=None, suspect=None, running=name, previous=previous)
        self._inputs, self._since = 0, float("inf")
        log.info("Running bundle %s", name)

    def _without(self, name: str) -> dict[str, str | None]:
        notes: dict[str, str | None] = {"trying": None, "deaths": None}
        running, previous = map(self._journal.note, ("running", "previous"))
        if name in (running, previous):
            notes |= {
                "running": next((other for other in (running, previous) if other != name), None),
                "previous": None,
            }
        return notes

    def _give_up(self, name: str, reason: str) -> None:
        refuse(self._journal, name, reason, **self._without(name))
