"""The stations' page."""

from collections.abc import Sequence

from fastapi import APIRouter
from pydantic import BaseModel

from ringless_server.fleet.deployments import Deployment, history
from ringless_server.fleet.roster import Station, stations_of
from ringless_server.monitoring.alerts import Alert
from ringless_server.monitoring.overview import StationTotals
from ringless_server.monitoring.status import Status, bundle_state, on_orders, study_status
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_shared.errors import RinglessError

router = APIRouter(tags=["stations"])


class StationCard(BaseModel):
    name: str
    group: str
    state: str
    last_seen: float | None
    urgent: bool
    alerts: int
    bundle: str
    backlog: int | None
    days_left: float | None
    last_picture: str | None
    last_picture_utc: float | None
    counts: dict[str, int]
    details: list[str]


class Stations(BaseModel):
    """What needs attention comes first. `next_step` is for a study that has yet to deploy a bundle."""

    alerts: list[Alert]
    stations: list[StationCard]
    loggers: dict[str, int]
    next_step: str | None
    notifies: bool
    """Whether alerts are sent anywhere."""


def _state(station: Station) -> str:
    if station.revoked or station.online:
        return "revoked" if station.revoked else "online"
    if station.outdated or station.heartbeat:
        return "too old" if station.outdated else "away"
    return "renewed" if station.last_seen else "never seen"


def card_of(
    dashboard: Dashboard, station: Station, deployments: Sequence[Deployment], alerts: list[Alert]
) -> StationCard:
    own, beat = dashboard.snapshot.overview.stations.get(station.name) or StationTotals(), station.heartbeat
    urgencies, picture = [alert.urgent for alert in alerts if alert.station == station.name], own.last_picture
    return StationCard(
        name=station.name,
        group=station.group,
        state=_state(station),
        last_seen=station.last_seen,
        urgent=any(urgencies),
        alerts=len(urgencies),
        bundle=bundle_state(station, deployments).bundle,
        backlog=beat.unsent if beat else None,
        days_left=beat.days_left if beat else None,
        last_picture=picture["id"] if picture else None,
        last_picture_utc=picture["utc"] if picture else None,
        counts={name: own.counts[name] for name in ("reads", "pictures", "calls") if own.counts[name]},
        details=[*(beat.describe() if beat else []), *on_orders(station)],
    )


@page(router, "stations", "/")
def stations(dashboard: TheDashboard) -> Stations:
    """Each station's state, and the alerts."""
    with dashboard.study.store.connect() as connection:
        fleet, deployments = stations_of(connection), history(connection)
    alerts = dashboard.alerts(fleet, deployments) + dashboard.notifier.faults()
    totals = dashboard.snapshot.overview.stations
    cards = [card_of(dashboard, station, deployments, alerts) for station in fleet]
    has_data = any(own.counts.total() for own in totals.values()) or dashboard.snapshot.overview.birds
    step = None if deployments else "retrain" if has_data else "connect" if fleet else "add"
    named = {station.name for station in fleet}
    return Stations(
        alerts=sorted(alerts, key=lambda alert: not alert.urgent),
        stations=sorted(cards, key=lambda card: (card.state == "revoked", not card.urgent, not card.alerts, card.name)),
        loggers={
            name: own.counts["reads"]
            for name, own in sorted(totals.items())
            if name not in named and own.counts["reads"]
        },
        next_step=step,
        notifies=bool(dashboard.notifier.destinations),
    )


@router.post("/api/alerts/test")
def test_alerts(dashboard: TheDashboard, author: Author) -> Done:
    """Send a test message to everywhere that alerts go."""
    dashboard.notifier.test(author)
    if faults := [f"{place.name}: {place.fault}" for place in dashboard.notifier.destinations if place.fault]:
        raise RinglessError("; ".join(faults))
    return Done(text=f"Sent a test message to {len(dashboard.notifier.destinations)} places")


@router.get("/api/status")
def status(dashboard: TheDashboard) -> Status:
    """What `ringless status --json` prints."""
    return study_status(dashboard.study)
