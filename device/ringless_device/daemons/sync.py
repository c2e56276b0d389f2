"""The sync daemon: sends the journal against receipts, takes in orders and the time, and frees space."""

import logging
import time

from pydantic import ValidationError

from ringless_device.daemons.daemon import Pulse, patient_wait
from ringless_device.daemons.health import heartbeat, parts
from ringless_device.daemons.timekeeper import Timekeeper
from ringless_device.hardware.clock import SystemClock
from ringless_device.storage.budget import Budget
from ringless_device.storage.disk_space import days_left, free_space, note_growth
from ringless_device.storage.journal import Journal
from ringless_device.storage.journal_file import lay_ballast
from ringless_device.storage.salvage import salvage
from ringless_device.updates.settings_changes import Changes
from ringless_device.updates.updater import Updater
from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable
from ringless_shared.protocol import messages
from ringless_shared.protocol.link import Link
from ringless_shared.protocol.messages import Held, Receipt, Recordings, Time
from ringless_shared.protocol.orders import Resend, read_order
from ringless_shared.protocol.transfer import Chunk, Patience, Sender
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 60
_BUSY_HEARTBEAT_SECONDS = 10
_TIME_SECONDS = _FORECAST_SECONDS = 600
_FILES_AT_ONCE = 32
_BATCH_BYTES = 64_000


class Sync:
    """With no `keeper`, the station's clock is a simulated one."""

    def __init__(
        self, settings: StationSettings, changes: Changes, journal: Journal, keeper: Timekeeper | None
    ) -> None:
        self._settings, self._changes, self._journal, self._keeper = settings, changes, journal, keeper
        self._salvage = salvage(journal)
        self._link = Link(settings.broker, messages.down(settings.name, "+"))
        self._updater = Updater(journal, settings)
        self._budget, self._clock = Budget(journal, settings.daily_mb), SystemClock(journal.folder)
        self._files = Sender()
        self._batch: set[str] = set()
        self._patience = Patience()
        self._checked = self._sent = self._beaten = self._asked = self._forecast = -float("inf")
        self._reported: tuple[object, ...] = ()
        self._answered = self._connections = 0
        self._busy = False

    def step(self, wait: float | None = None) -> None:
        now, wait = time.monotonic(), patient_wait(self._sent) if wait is None else wait
        if next(self._salvage, True) is None:
            wait = 0
        if now - self._checked >= 1:
            self._checked = now
            self._keep_house(now)
            self._budget.follow_day(self._clock.now().utc)
        self._budget.count(self._link.bytes)
        if not self._budget.allows_records:
            self._link.close()
            time.sleep(0.5)
            return
        for topic, payload in self._link.poll(wait):
            try:
                self._receive(messages.station_and_kind(topic)[1], payload)
            except (ValidationError, RinglessError) as error:
                log.warning("Ignored a message on %s: %s", topic, error)
        if self._link.connections != self._connections:
            # Whatever was on its way went with the last connection.
            self._connections, self._batch, self._asked = self._link.connections, set(), -float("inf")
            self._files.start_over()
            self._patience = Patience()
        if self._link.ready and not self._link.congested:
            self._ask_the_time(now := time.monotonic())
            # A moment's wait lets a clock fix go ahead of the records that it puts right.
            if self._answered == self._link.connections or now - self._asked > 2:
                self._send_records(now)
                if self._budget.allows_media and not (self._settings.daily_mb and self._batch):
                    self._send_files(now)

    def _keep_house(self, now: float) -> None:
        for key in free_space(self._journal, self._settings.reserve_mb * 10**6):
            self._files.drop(key)
        if self._keeper:
            self._keeper.check_sources()
        if now - self._forecast >= _FORECAST_SECONDS:
            note_growth(self._journal, now - self._forecast if self._forecast > 0 else 0)
            self._forecast, days = now, days_left(self._settings, self._journal)
            self._journal.set_notes(days_left=f"{days:.1f}")
            self._journal.set_fault("card", "it is full, or will be within a day" if days < 1 else None)
            lay_ballast(self._journal.folder)
            if self._settings.microphone.send_nights:
                self._journal.send_kept_recordings()
        server = "answers" if self._link.ready and self._answered == self._link.connections else None
        if server != self._journal.note("server"):
            self._journal.set_notes(server=server)
        faults = parts(self._journal)
        self._changes.judge(self._settings, bool(server), faults)
        if (state := self._changes.state().model_dump_json()) != self._journal.note("settings"):
            self._journal.set_notes(settings=state)
        self._beat(now, faults)

    def _ask_the_time(self, now: float) -> None:
        """On each connection until the server answers, and then now and again."""
        if now - self._asked >= (_TIME_SECONDS if self._answered == self._link.connections else 10):
            self._asked = now
            self._send("time", Time(asked=now))

    def _send(self, kind: messages.Up, message: Frozen | bytes) -> None:
        self._link.send(messages.up(self._settings.name, kind), message)
        self._sent = time.monotonic()

    def _receive(self, kind: str, payload: bytes) -> None:
        if kind == "receipt":
            receipt = Receipt.model_validate_json(payload)
            self._journal.set_file(receipt.refused, "refused")
            self._journal.set_received(receipt.stored + receipt.refused)
            if self._batch.intersection(receipt.stored + receipt.refused):
                self._batch = set()
                self._patience.answered(time.monotonic())
        elif kind == "held":
            held = Held.model_validate_json(payload)
            if held.lost:
                self._files.drop(held.key)
                self._journal.set_received([held.key], False)
            elif self._files.held(held.key, held.size, time.monotonic()):
                self._journal.set_delivered([held.key])
        elif kind == "time":
            self._answered = self._link.connections
            if self._keeper:
                self._keeper.hear(Time.model_validate_json(payload))
        elif kind == "wanted":
            if gone := self._journal.send_recordings(Recordings.model_validate_json(payload).ids):
                self._send("gone", Recordings(ids=gone))
        elif kind == "stored":
            stored = Recordings.model_validate_json(payload).ids
            self._journal.set_delivered(stored)
            for key in stored:
                self._files.drop(key)
        elif kind in ("bundle", "settings", "resend"):
            self._reported = ()  # The server repeats an order until a heartbeat shows that it was heard.
            self._obey(kind, payload)
        elif kind == "chunk":
            for held in self._updater.chunk(Chunk.unpack(payload)):
                self._send("held", held)

    def _obey(self, kind: str, order: bytes) -> None:
        if kind == "bundle":
            for held in self._updater.ordered(order):
                self._send("held", held)
        elif kind == "settings":
            self._changes.take(order, parts(self._journal))
        else:
            self._journal.send_all_again(read_order(Resend, order, self._settings).serial)

    def _beat(self, now: float, faults: dict[str, str | None]) -> None:
        """On a timer, and at once when something that the server shows has changed."""
        if not self._link.ready:
            return
        notes = map(self._journal.note, ("running", "steady", "received", "refusal", "reader", "listening", "settings"))
        news = (self._link.connections, faults, *notes)
        if news != self._reported or now - self._beaten >= (
            _BUSY_HEARTBEAT_SECONDS if self._busy else _HEARTBEAT_SECONDS
        ):
            beat = heartbeat(self._journal)
            self._send("heartbeat", beat)
            self._reported, self._beaten, self._busy = news, now, bool(beat.unsent and not self._settings.daily_mb)

    def _send_records(self, now: float) -> None:
        if self._batch and not self._patience.exhausted(now):
            return
        self._batch, bodies, size = set(), [], 0
        for record in self._journal.unsent_records(messages.BATCH_RECORDS):
            self._batch.add(record.id)
            bodies.append(body := record.model_dump_json())
            if (size := size + len(body)) > _BATCH_BYTES:
                break
        if bodies:
            self._patience.restart(now)
            self._send("records", f'{{"records":[{",".join(bodies)}]}}'.encode())

    def _send_files(self, now: float) -> None:
        if len(self._files) <= _FILES_AT_ONCE // 2:
            for record in self._journal.unsent_files(_FILES_AT_ONCE):
                if record.id in self._files:
                    continue
                path = self._journal.path_of(record)
                if path.exists() and durable.sha256(path) == record.sha256:
                    self._files.add(record.id, path, record.size)
                else:
                    log.error("%s is missing or damaged on the card", path)
                    self._journal.set_file([record.id], "lost")
        for chunk in self._files.due(now):
            self._send("chunk", chunk.pack())


def run(settings: StationSettings, changes: Changes, journal: Journal, keeper: Timekeeper | None, pulse: Pulse) -> None:
    sync = Sync(settings, changes, journal, keeper)
    while True:
        sync.step()
        pulse()
