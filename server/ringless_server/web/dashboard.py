"""What the pages show of the whole study, kept up to date in the background."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from operator import attrgetter

from sqlalchemy import func, select

from ringless_server.curation.changes import Change, changing
from ringless_server.curation.review import queue_sizes
from ringless_server.db import schema
from ringless_server.evaluation.drift import drift
from ringless_server.evaluation.live_accuracy import Tally, tally, tested_visits
from ringless_server.evidence.miss_rate import live_miss_rate
from ringless_server.fleet.deployments import history, line_of
from ringless_server.fleet.roster import Station, stations_of
from ringless_server.monitoring import webhook
from ringless_server.monitoring.alerts import Alert, alerts_of
from ringless_server.monitoring.digest import digest_days
from ringless_server.monitoring.overview import Overview, StationTotals
from ringless_server.study.folder import Study
from ringless_server.web.jobs import Jobs
from ringless_server.web.reservations import Reservations
from ringless_shared.settings.files import read_toml

log = logging.getLogger(__name__)

_REST = 10
"""Seconds for each second of work, so that storing what stations send always comes first."""

_QUICK_SECONDS, _OLDEST_SECONDS, _WEBHOOK_RETRY_SECONDS = 0.3, 300, 60


class StudySnapshot:
    """`accuracy` is by view, then by bundle, then by that view's key."""

    def __init__(self, study: Study) -> None:
        with study.store.connect() as connection:
            stations, deployments = stations_of(connection), history(connection)
            self.overview, self.queue = Overview(connection), queue_sizes(connection)
            running = {station.name: station.heartbeat.running for station in stations if station.heartbeat}
            self.miss_rates = {name: live_miss_rate(connection, name, bundle) for name, bundle in running.items()}
            tested = tested_visits(study, connection)
        self.accuracy: dict[str, dict[str, dict[str | date, Tally]]] = {
            view: {} for view in ("bundle", "station", "bird", "day")
        }
        for view, bundles in self.accuracy.items():
            for (bundle, key), own in tally(tested, attrgetter("bundle", view)).items():
                bundles.setdefault(bundle, {})[key] = own
        in_use = {
            *running.values(),
            *(line[0].bundle for station in stations if (line := line_of(deployments, station.group))),
        }
        self.drift = {name: drift(study, name) for name in sorted(filter(None, in_use))}
        self.offline = {file.stem for file in study.folder.glob("stations/*.toml") if read_toml(file).get("offline")}
        self.by_last_seen = sorted(self.overview.birds, key=lambda name: (-self.overview.birds[name].last, name))


class Dashboard:
    def __init__(self, study: Study) -> None:
        self.study, self.jobs = study, Jobs(study)
        self.reservations = Reservations()
        self._lock = threading.Lock()
        self._snapshot: StudySnapshot | None = None
        self._state: object = None
        self._taken_at = self._cost = self._retry_at = 0.0

    @property
    def snapshot(self) -> StudySnapshot:
        return self._snapshot or self.refresh()

    def _state_now(self) -> object:
        days, changes, questions = schema.days.c, schema.changes.c, schema.doubts.c
        sums = (
            func.sum(days.digested),
            func.count(changes.number),
            func.count(changes.undone_by),
            func.max(schema.deployments.c.utc),
        )
        queries = [
            *map(select, sums),
            select(func.count()).where(questions.kind == "stranger"),
            select(func.count()).where(schema.visits.c.tag.is_(None)),
        ]
        with self.study.store.connect() as connection:
            return connection.execute(select(*(query.scalar_subquery() for query in queries))).one()

    def refresh(self) -> StudySnapshot:
        with self._lock:
            digest_days(self.study, 1 if self._snapshot else 3)
            began, state = time.monotonic(), self._state_now()
            if self._snapshot is None or state != self._state or began - self._taken_at > _OLDEST_SECONDS:
                self._snapshot = StudySnapshot(self.study)
                self._state, self._taken_at, self._cost = state, began, time.monotonic() - began
            return self._snapshot

    @contextmanager
    def changing(self, author: str, wait: bool = True) -> Iterator[Change]:
        """In a large study, only a caller who must `wait` sees the change in the totals at once."""
        if self._snapshot is None:  # Taking it writes to the store, which the change is about to lock.
            self.refresh()
        with changing(self.study, author) as change:
            yield change
        if wait or self._cost < _QUICK_SECONDS:
            self.refresh()

    def alerts(self, stations: list[Station]) -> list[Alert]:
        snapshot, now, limits = self.snapshot, time.time(), self.study.settings.alerts
        found = [
            alert
            for station in stations
            for alert in alerts_of(
                station,
                snapshot.overview.stations.get(station.name) or StationTotals(),
                snapshot.miss_rates.get(station.name),
                station.name in snapshot.offline,
                limits,
                now,
            )
        ]
        drifting = {name: " ".join(lines[:5]) for name, lines in snapshot.drift.items() if lines}
        return found + [
            Alert(station=None, about=f"bundle {name}", text=text, urgent=False) for name, text in drifting.items()
        ]

    def _tell_the_webhook(self, since: float) -> None:
        """After its own absence, the server first gives the stations time to be heard from."""
        limits = self.study.settings.alerts
        if limits.webhook and time.monotonic() >= max(self._retry_at, since + min(120, 60 * limits.silent_minutes)):
            with self.study.store.connect() as connection:
                alerts = self.alerts(stations_of(connection))
            try:
                webhook.tell(self.study, limits.webhook, alerts)
            except OSError as error:
                log.warning("The webhook did not take the alerts: %s", error)
                self._retry_at = time.monotonic() + min(_WEBHOOK_RETRY_SECONDS, 60 * limits.silent_minutes)

    def run(self, stop: threading.Event) -> None:
        awake_since, spent = time.monotonic(), 0.0
        while True:
            before = time.time()
            if stop.wait(rest := min(60, max(1, _REST * spent))):
                return
            began = time.monotonic()
            awake_since = began if time.time() - before > rest + 60 else awake_since  # A laptop has slept.
            try:
                self.refresh()
                spent = time.monotonic() - began
                self._tell_the_webhook(awake_since)
            except Exception:  # The pages may go stale, and collecting goes on.
                log.exception("The pages could not be brought up to date")
                spent = 6
