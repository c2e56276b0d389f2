"""The stations' page."""

from fastapi import APIRouter
from pydantic import BaseModel

from ringless_server.fleet.deployments import history
from ringless_server.fleet.roster import stations_of
from ringless_server.monitoring.alerts import Alert
from ringless_server.monitoring.overview import StationTotals
from ringless_server.monitoring.status import Status, bundle_state, on_orders, study_status
from ringless_server.web.routing import TheDashboard, page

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


@page(router, "stations", "/")
def stations(dashboard: TheDashboard) -> Stations:
    """Each station's state, and the alerts."""
    with dashboard.study.store.connect() as connection:
        fleet, deployments = stations_of(connection), history(connection)
    alerts, totals, cards = dashboard.alerts(fleet), dashboard.snapshot.overview.stations, []
    for station in fleet:
        own, beat = totals.get(station.name) or StationTotals(), station.heartbeat
        urgencies, picture = [alert.urgent for alert in alerts if alert.station == station.name], own.last_picture or {}
        cards.append(
            StationCard(
                name=station.name,
                group=station.group,
                state="revoked"
                if station.revoked
                else "online"
                if station.online
                else "away"
                if beat
                else "never seen",
                last_seen=station.last_seen,
                urgent=any(urgencies),
                alerts=len(urgencies),
                bundle=bundle_state(station, deployments).bundle,
                backlog=beat.unsent if beat else None,
                days_left=beat.days_left if beat else None,
                last_picture=picture.get("id"),
                last_picture_utc=picture.get("utc"),
                counts={name: own.counts[name] for name in ("reads", "pictures", "calls") if own.counts[name]},
                details=[*(beat.describe() if beat else []), *on_orders(station)],
            )
        )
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
    )


@router.get("/api/status")
def status(dashboard: TheDashboard) -> Status:
    """What `ringless status --json` prints."""
    return study_status(dashboard.study)
