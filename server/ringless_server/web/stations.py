"""The stations' page."""

from fastapi import APIRouter
from pydantic import BaseModel

from ringless_server.fleet.deployments import history
from ringless_server.fleet.roster import stations_of
from ringless_server.monitoring.alerts import Alert
from ringless_server.monitoring.overview import StationTotals
from ringless_server.monitoring.status import Status, bundle_state, on_orders, study_status
from ringless_server.web.routing import TheDesk, page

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
def stations(desk: TheDesk) -> Stations:
    """Each station's state, and the alerts."""
    with desk.study.store.connect() as connection:
        fleet, deployments = stations_of(connection), history(connection)
    alerts, totals, cards = desk.alerts(fleet), desk.glance.overview.stations, []
    for one in fleet:
        own, beat = totals.get(one.name) or StationTotals(), one.heartbeat
        urgencies, picture = [alert.urgent for alert in alerts if alert.station == one.name], own.last_picture or {}
        cards.append(
            StationCard(
                name=one.name,
                group=one.group,
                state="revoked" if one.revoked else "online" if one.online else "away" if beat else "never seen",
                last_seen=one.last_seen,
                urgent=any(urgencies),
                alerts=len(urgencies),
                bundle=bundle_state(one, deployments)["bundle"],
                backlog=beat.unsent if beat else None,
                days_left=beat.days_left if beat else None,
                last_picture=picture.get("id"),
                last_picture_utc=picture.get("utc"),
                counts={name: own.counts[name] for name in ("reads", "pictures", "calls") if own.counts[name]},
                details=[*(beat.describe() if beat else []), *on_orders(one)],
            )
        )
    has_data = any(one.counts.total() for one in totals.values()) or desk.glance.overview.birds
    step = None if deployments else "retrain" if has_data else "connect" if fleet else "add"
    named = {one.name for one in fleet}
    return Stations(
        alerts=sorted(alerts, key=lambda one: not one.urgent),
        stations=sorted(cards, key=lambda one: (one.state == "revoked", not one.urgent, not one.alerts, one.name)),
        loggers={
            name: own.counts["reads"]
            for name, own in sorted(totals.items())
            if name not in named and own.counts["reads"]
        },
        next_step=step,
    )


@router.get("/api/status")
def status(desk: TheDesk) -> Status:
    """What `ringless status --json` prints."""
    return study_status(desk.study)
