"""What the pages show of the whole study, kept up to date in the background."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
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
from ringless_server.fleet.deployments import Deployment, history, line_of
from ringless_server.fleet.roster import Station, stations_of
from ringless_server.monitoring.alerts import Alert, rollout_alerts, station_alerts
from ringless_server.monitoring.digest import digest_days
from ringless_server.monitoring.notifications import Notifier
from ringless_server.monitoring.overview import Overview, StationTotals
from ringless_server.registry.bundles import all_bundles, damaged_bundles
from ringless_server.study.folder import Study
from ringless_server.web.command_forms import CommandForms
from ringless_server.web.jobs import Jobs
from ringless_server.web.reservations import Reservations
from ringless_shared.errors import RinglessError

log = logging.getLogger(__name__)

_REST = 10
"""Seconds for each second of work, so that storing what stations send always comes first."""

_QUICK_SECONDS, _OLDEST_SECONDS, _AFTER_A_FAULT = 0.3, 300, 6


class StudySnapshot:
    """`accuracy` is by view, then by bundle, then by that view's key."""

    def __init__(self, study: Study) -> None:
        self.taken_at = time.monotonic()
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
        # A station may run a bundle that the study has lost, or holds damaged.
        self.drift = {folder.name: drift(study, folder.name) for folder in all_bundles(study) if folder.name in in_use}
        self.by_last_seen = sorted(self.overview.birds, key=lambda name: (-self.overview.birds[name].last, name))


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    """Whatever goes wrong becomes an alert, and the pages and the other alerts carry on with what is known."""
    try:
        yield
    except Exception as error:
        log.exception("The pages could not be brought up to date")
        faults.append(str(error).partition("\n")[0][:300] or type(error).__name__)


class Dashboard:
    def __init__(self, study: Study, commands: CommandForms | None = None) -> None:
        self.study, self.jobs, self.commands = study, Jobs(study), commands or {}
        self.reservations, self.notifier = Reservations(), Notifier(study)
        self.acting = threading.Lock()
        """Held from checking that a form is not stale until it has been acted on, where no transaction spans both."""

        self._lock = threading.Lock()
        self._snapshot: StudySnapshot | None = None
        self._state: object = None
        self._cost = 0.0
        self._fault: str | None = None
        self._damaged: dict[str, str] = {}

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
        queries = [*map(select, sums), select(func.count()).where(questions.kind == "stranger")]
        with self.study.store.connect() as connection:
            return connection.execute(select(*(query.scalar_subquery() for query in queries))).one()

    def refresh(self) -> StudySnapshot:
        with self._lock:
            faults: list[str] = []
            with _noting(faults):
                digest_days(self.study, 1 if self._snapshot else 3)
            with _noting(faults):
                self._damaged = damaged_bundles(self.study)
                began, state = time.monotonic(), self._state_now()
                if self._snapshot is None or state != self._state or began - self._snapshot.taken_at > _OLDEST_SECONDS:
                    self._snapshot = StudySnapshot(self.study)
                    self._state, self._cost = state, time.monotonic() - began
            self._fault = faults[0] if faults else None
            if self._snapshot is None:
                raise RinglessError(f"the study cannot be summed up: {self._fault}")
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

    def alerts(self, stations: list[Station], deployments: Sequence[Deployment]) -> list[Alert]:
        snapshot, now, alerts = self.snapshot, time.time(), []
        for station in stations:
            totals = snapshot.overview.stations.get(station.name) or StationTotals()
            alerts += station_alerts(self.study, station, totals, snapshot.miss_rates.get(station.name), now)
        of_study = {f"bundle {name}": " ".join(lines[:5]) for name, lines in snapshot.drift.items() if lines}
        of_study |= {
            f"damaged bundle {name}": why.replace(str(self.study.bundles), "bundles")
            for name, why in self._damaged.items()
        }
        if self._fault:
            of_study["totals"] = f"The counts on the pages are out of date, since summing up failed: {self._fault}"
        alerts += [Alert(station=None, about=about, text=text, urgent=False) for about, text in of_study.items()]
        return alerts + rollout_alerts(deployments)

    def _notify(self, awake_since: float) -> None:
        """After its own absence, the server first gives the stations time to be heard from."""
        grace = min(120, 60 * self.study.settings.alerts.silent_minutes)
        if self.notifier.destinations and time.monotonic() >= awake_since + grace:
            with self.study.store.connect() as connection:
                stations, deployments = stations_of(connection), history(connection)
            self.notifier.tell(self.alerts(stations, deployments), stations)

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
                spent = _AFTER_A_FAULT if self._fault else time.monotonic() - began
                self._notify(awake_since)
            except Exception:  # Collecting goes on.
                log.exception("The alerts could not be brought up to date")
                spent = _AFTER_A_FAULT
