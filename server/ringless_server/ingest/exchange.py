"""The server's end of the link: passes messages to ingest and rollout, and sends their answers."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import InterfaceError, OperationalError

from ringless_server.fleet import nights
from ringless_server.fleet.credentials import server_access
from ringless_server.fleet.rollout import Rollout
from ringless_server.fleet.roster import stations_of
from ringless_server.ingest import storing
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError, explain
from ringless_shared.protocol import messages
from ringless_shared.protocol.link import Link
from ringless_shared.protocol.messages import HEARTBEAT, MAX_MESSAGE_BYTES, Batch, Held, Recordings, Time
from ringless_shared.protocol.transfer import Chunk
from ringless_shared.systemd import notify

log = logging.getLogger(__name__)

OUR_OWN_TROUBLE = (OSError, OperationalError, InterfaceError)
"""A full disk, say, as opposed to something wrong with a message."""

_MESSAGES_AT_ONCE = 400


class Exchange:
    """What arrives together is stored in one transaction, so that a busy server waits for its disk less often."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._link = Link(server_access(study), messages.up("+", "+"))
        self._rollout = Rollout(study)
        self._admitted: set[str] = set()
        self._reviewed = -float("inf")

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._step()
            except (*OUR_OWN_TROUBLE, RinglessError) as error:
                # No receipt went out, so the stations keep their copies and send again.
                log.error("%s", error)
                stop.wait(1)
        self._link.close()

    def _step(self) -> None:
        batches, chunks = list[tuple[str, Batch]](), list[tuple[str, Chunk]]()
        arrived = list(self._link.poll(0.1, _MESSAGES_AT_ONCE))
        strange = {messages.station_and_kind(topic)[0] for topic, _ in arrived} - self._admitted
        if time.monotonic() - self._reviewed >= (0.05 if strange else 0.5):
            self._review()
        for topic, payload in arrived:
            station, kind = messages.station_and_kind(topic)
            if station not in self._admitted:
                log.warning("Ignored a message from %r, which is revoked or no station of this study", station)
                continue
            with self._setting_aside(station, payload):
                if len(payload) > MAX_MESSAGE_BYTES:
                    raise RinglessError(f"it has {len(payload)} bytes, and the limit is {MAX_MESSAGE_BYTES}")
                if kind == "records":
                    batches.append((station, Batch.model_validate_json(payload)))
                elif kind == "chunk":
                    chunks.append((station, storing.checked_chunk(payload)))
                else:
                    self._receive(station, kind, payload)
        for station, receipt, stored in storing.store_batches(self._study, batches):
            if stored:
                self._send(station, "stored", Recordings(ids=stored))
            self._send(station, "receipt", receipt)
        for station, held in storing.store_chunks(self._study, chunks):
            self._send(station, "held", held)
        if self._link.ready and not self._link.congested:
            for station, down, message in self._rollout.due(time.monotonic()):
                self._send(station, down, message)

    def _review(self) -> None:
        self._reviewed = time.monotonic()
        notify("WATCHDOG=1")
        with self._study.store.connect() as connection:
            stations = stations_of(connection)
        self._admitted = {station.name for station in stations if not station.revoked}
        try:
            self._rollout.review(stations)
        except (RinglessError, ValueError) as error:  # Collecting goes on.
            log.error("%s", error)

    @contextmanager
    def _setting_aside(self, station: str, payload: bytes) -> Iterator[None]:
        try:
            yield
        except OUR_OWN_TROUBLE:
            raise
        except Exception as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error)
            storing.set_aside(self._study, station, payload, reason)

    def _send(self, station: str, kind: messages.Down, message: BaseModel | bytes) -> None:
        self._link.send(messages.down(station, kind), message)

    def _receive(self, station: str, kind: str, payload: bytes) -> None:
        if kind == "heartbeat":
            storing.store_heartbeat(self._study, station, HEARTBEAT.validate_json(payload))
            if wanted := nights.wanted_from(self._study, station):
                self._send(station, "wanted", Recordings(ids=wanted))
        elif kind == "time":
            self._send(station, "time", Time(asked=Time.model_validate_json(payload).asked, utc=time.time()))
        elif kind == "gone":
            nights.note_gone(self._study, station, Recordings.model_validate_json(payload))
        elif kind == "held":
            self._rollout.held(station, Held.model_validate_json(payload), time.monotonic())
        else:
            raise RinglessError(f"{kind!r} is no kind of message")
