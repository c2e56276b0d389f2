"""One station's page, and adding a station."""

import json
from collections.abc import Iterator
from urllib.parse import urlencode

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, JsonValue

from ringless_server.curation.changes import note
from ringless_server.fleet.credentials import renew_station, revoke_station, set_group
from ringless_server.fleet.deployments import history
from ringless_server.fleet.label import write_label
from ringless_server.fleet.new_station import NewStation, create_station
from ringless_server.fleet.orders import change_settings
from ringless_server.fleet.roster import Station, station_called, stations_of
from ringless_server.fleet.station_settings import card_file, card_settings, read_setting, standing_changes
from ringless_server.monitoring.alerts import Alert
from ringless_server.web.dashboard import Dashboard
from ringless_server.web.guard import NEVER_KEEP
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import FromPage, refuse_if_stale
from ringless_server.web.views.stations import StationCard, card_of
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.orders import SET_ON_THE_CARD
from ringless_shared.records import Name
from ringless_shared.settings.station import StationSettings

router = APIRouter(tags=["stations"])

_NOT_OFFERED = (*SET_ON_THE_CARD, "broker.authority", "camera.simulated")


class Setting(BaseModel):
    """Values are written as for `ringless station set`. `on_card` is given if the server has changed it."""

    name: str
    value: str
    on_card: str | None


class StationPage(StationCard):
    """`settings` are those that can be changed from here. It has none if its file is gone or damaged."""

    problems: list[Alert]
    issued: float | None
    has_file: bool
    roles: list[str]
    settings: list[Setting]


class Groups(BaseModel):
    groups: list[str]


def _as_text(value: JsonValue) -> str:
    if isinstance(value, str) and read_setting(f"value={value}")[1] == value:
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _flat(values: dict[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, JsonValue]]:
    """Several readers are set together, so only a lone reader's settings are offered."""
    for name, value in values.items():
        if prefix + name in _NOT_OFFERED:
            continue
        if name == "reader" and isinstance(value, list):
            value = value[0] if len(value) == 1 else {}
        if isinstance(value, dict):
            yield from _flat(value, f"{name}.")
        else:
            yield prefix + name, value


def _settings(card: StationSettings | None, station: Station) -> list[Setting]:
    changes = standing_changes(station)
    return [
        Setting(
            name=name, value=_as_text(changes.get(name, value)), on_card=_as_text(value) if name in changes else None
        )
        for name, value in _flat(card.model_dump(mode="json") if card else {})
    ]


def _station(dashboard: Dashboard, name: str) -> Station:
    with dashboard.study.store.connect() as connection:
        return station_called(connection, name)


def _done(dashboard: Dashboard, author: str, name: str, text: str, *advice: str) -> Done:
    note(dashboard.study, author, text)
    return Done(text=" ".join([f"{text}.", *advice]), page=f"/station?{urlencode({'name': name})}")


@page(router, "station")
def station(dashboard: TheDashboard, name: Name) -> StationPage:
    """A station's state, alerts and settings."""
    with dashboard.study.store.connect() as connection:
        found, deployments = station_called(connection, name), history(connection)
    alerts = [alert for alert in dashboard.alerts([found], deployments) if alert.station == found.name]
    try:
        card = card_settings(dashboard.study, found.name)
    except RinglessError:  # It is among the alerts.
        card = None
    return StationPage(
        **dict(card_of(dashboard, found, deployments, alerts)),
        problems=alerts,
        issued=found.issued,
        has_file=card_file(dashboard.study, found.name).exists(),
        roles=list(card.roles) if card else [],
        settings=_settings(card, found),
    )


@page(router, "new-station")
def new_station(dashboard: TheDashboard, _: Author) -> Groups:
    """The groups that a new station could join."""
    with dashboard.study.store.connect() as connection:
        return Groups(groups=sorted({station.group for station in stations_of(connection) if station.group}))


class Addition(NewStation):
    model_config = ConfigDict(defer_build=False)


class NewSettings(FromPage):
    """Values are written as for `ringless station set`. An empty one goes back to the card's."""

    values: dict[str, str]


class NewGroup(FromPage):
    group: str = ""


@router.post("/api/stations")
def add(given: Addition, dashboard: TheDashboard, author: Author) -> Done:
    """Add a station, as `ringless station add` does."""
    _, advice = create_station(dashboard.study, given)
    return _done(dashboard, author, given.name, f"Added station {given.name}", "Now download its file.", *advice)


@router.get("/api/stations/{name}/file", response_class=FileResponse)
def file(name: str, dashboard: TheDashboard, _: Author) -> FileResponse:
    """The settings file for the station's card. It holds the station's password."""
    if not (path := card_file(dashboard.study, _station(dashboard, name).name)).exists():
        raise RinglessError(f"the file of {name} is no longer in the study. Renew the station to make another.")
    return FileResponse(path, filename=path.name, media_type="application/toml", headers=NEVER_KEEP)


@router.get("/api/stations/{name}/label", response_class=FileResponse)
def label(name: str, dashboard: TheDashboard, _: Author) -> FileResponse:
    """The label for the station's box, as a page to print. It holds the password of its set-up page."""
    return FileResponse(write_label(card_file(dashboard.study, _station(dashboard, name).name)), headers=NEVER_KEEP)


@router.post("/api/stations/{name}/settings")
def settings(name: str, given: NewSettings, dashboard: TheDashboard, author: Author) -> Done:
    """Change a station's settings, as `ringless station set` does."""
    with dashboard.acting:
        found = _station(dashboard, name)
        now = {setting.name: setting for setting in _settings(card_settings(dashboard.study, found.name), found)}
        edits = given.edits_among({key: text.strip() for key, text in given.values.items()})
        refuse_if_stale(given.shown_of(*edits), {key: setting.value for key, setting in now.items()})
        undo = [key for key, text in edits.items() if not text or (key in now and text == now[key].on_card)]
        if not edits:
            raise RinglessError("no setting was changed")
        values = dict(read_setting(f"{key}={text}") for key, text in edits.items() if key not in undo)
        change_settings(dashboard.study, name, values, undo)
    listed = "; ".join(
        f"{key} from {(key in now and now[key].value) or 'none'} to {text or 'that of its card'}"
        for key, text in edits.items()
    )
    return _done(dashboard, author, name, f"Changed {found.name}'s {listed}", "It will try that when it next connects.")


@router.post("/api/stations/{name}/group")
def group(name: str, given: NewGroup, dashboard: TheDashboard, author: Author) -> Done:
    """Put a station in a group, or in none."""
    with dashboard.acting:
        refuse_if_stale(given.shown, {"group": _station(dashboard, name).group})
        set_group(dashboard.study, [name], given.group)
    return _done(dashboard, author, name, f"Put {name} in {f'group {given.group}' if given.group else 'no group'}")


def _refuse_if_card_changed(dashboard: Dashboard, name: str, given: FromPage) -> None:
    found = _station(dashboard, name)
    issued = found.issued and f"{dashboard.study.local(found.issued):%F %T}"
    refuse_if_stale(given.shown, {"revoked": found.revoked, "file_made": issued})


@router.post("/api/stations/{name}/revoke")
def revoke(name: str, given: FromPage, dashboard: TheDashboard, author: Author) -> Done:
    """Shut a station out. What it has sent stays."""
    with dashboard.acting:
        _refuse_if_card_changed(dashboard, name, given)
        revoke_station(dashboard.study, name)
    advice = ["Take its user off your broker too."] if dashboard.study.settings.external_broker else []
    return _done(dashboard, author, name, f"Revoked station {name}", *advice)


@router.post("/api/stations/{name}/renew")
def renew(name: str, given: FromPage, dashboard: TheDashboard, author: Author) -> Done:
    """Give a station a new password, for a new card. The old card is shut out."""
    with dashboard.acting:
        _refuse_if_card_changed(dashboard, name, given)
        renew_station(dashboard.study, name)
    advice = ["Change the password on your broker too."] if dashboard.study.settings.external_broker else []
    return _done(dashboard, author, name, f"Renewed station {name}", "Now download its new file.", *advice)
