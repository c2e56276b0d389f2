"""The server's end of the link: passes messages to ingest and rollout, and sends their answers."""

import logging
import threading
import time

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from ringless_server import ingest, nights, schema
from ringless_server.rollout import Rollout
from ringless_server.stations import server_access
from ringless_server.study import Study
from ringless_shared import messages
from ringless_shared.errors import RinglessError, explain
from ringless_shared.link import Link
from ringless_shared.messages import Batch, Heartbeat, Held, Recordings, Time
from ringless_shared.systemd import notify
from ringless_shared.transfer import Chunk

log = logging.getLogger(__name__)


class Exchange:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._link = Link(server_access(study), messages.up("+", "+"))
        self._rollout = Rollout(study)
        self._stations: set[str] = set()
        self._reviewed = -float("inf")

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._step()
            except (OSError, OperationalError, RinglessError) as error:
                # A full disk, say. No receipt went out, so the stations keep their copies and send again.
                log.error("%s", error)
                stop.wait(1)
        self._link.close()

    def _step(self) -> None:
        for topic, payload in self._link.poll(0.1):
            station, kind = messages.station_and_kind(topic)
            if not self._is_known(station):
                log.warning("Ignored a message from %r, which is no station of this study", station)
                continue
            try:
                self._receive(station, kind, payload)
            except ValidationError as error:
                ingest.set_aside(self._study, station, payload, explain(error))
            except RinglessError as error:
                log.warning("Ignored a message from %s: %s", station, error)
        now = time.monotonic()
        if now - self._reviewed >= 0.5:
            self._reviewed = now
            notify("WATCHDOG=1")
            self._rollout.review()
        if self._link.ready and not self._link.congested:
            for station, down, message in self._rollout.due(now):
                self._link.send(messages.down(station, down), message)

    def _is_known(self, station: str) -> bool:
        if station not in self._stations:
            with self._study.store.connect() as connection:
                self._stations = set(connection.scalars(select(schema.stations.c.name)))
        return station in self._stations

    def _receive(self, station: str, kind: str, payload: bytes) -> None:
        if kind == "records":
            receipt = ingest.store_records(self._study, station, Batch.model_validate_json(payload))
            self._link.send(messages.down(station, "receipt"), receipt)
        elif kind == "chunk":
            self._link.send(
                messages.down(station, "held"), ingest.store_chunk(self._study, station, Chunk.unpack(payload))
            )
        elif kind == "heartbeat":
            ingest.store_heartbeat(self._study, station, Heartbeat.model_validate_json(payload))
            if wanted := nights.wanted_from(self._study, station):
                self._link.send(messages.down(station, "wanted"), Recordings(ids=wanted))
        elif kind == "time":
            asked = Time.model_validate_json(payload).asked
            self._link.send(messages.down(station, "time"), Time(asked=asked, utc=time.time()))
        elif kind == "gone":
            nights.note_gone(self._study, station, Recordings.model_validate_json(payload))
        elif kind == "held":
            self._rollout.held(station, Held.model_validate_json(payload), time.monotonic())
