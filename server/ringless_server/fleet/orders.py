"""Giving a station its orders: which bundle to run, which settings to change, and whether to send everything again."""

import time
from pathlib import Path

from pydantic import JsonValue
from sqlalchemy import Connection

from ringless_server.evidence.sites import note_position
from ringless_server.fleet.deployments import Deployment, mark_of
from ringless_server.fleet.roster import Station, station_called, stations_of, update_station
from ringless_server.fleet.station_settings import card_settings, standing_changes
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.protocol.messages import Down, SettingsState
from ringless_shared.protocol.orders import READS_SELF_TEST, ChangeSettings, Resend, RunBundle, SelfTest, changed
from ringless_shared.protocol.signed import sign
from ringless_shared.settings.files import Limits

SELFTEST = "selftest.json"


def _after(*serials: int) -> int:
    """Also above the time, so that a study restored from a backup outranks what its stations last heard."""
    return min(2**62 - 1, max(round(1000 * time.time()), *serials) + 1)


def serial_for(study: Study, station: Station, deployment: Deployment) -> int:
    """A station that has heard a later order than this study knows of keeps to that, until a person deploys again."""
    if station.ordered == mark_of(deployment):
        return station.serial
    serial = _after(station.serial, station.heartbeat.serial if station.heartbeat else 0)
    with study.store.begin() as connection:
        update_station(connection, station.name, serial=serial, ordered=mark_of(deployment))
    return serial


def reads_samples(station: Station) -> bool:
    return station.heartbeat is not None and READS_SELF_TEST in station.heartbeat.versions


def bundle_order(study: Study, station: str, serial: int, folder: Path, with_samples: bool = True) -> bytes:
    """Bundles from before 0.3.0 have no self-test, and a station on 0.3.0 cannot read one with samples."""
    test = SelfTest.model_validate_json((folder / SELFTEST).read_bytes()) if (folder / SELFTEST).exists() else None
    if test and not with_samples:
        test = SelfTest(probe=test.probe, outputs=test.outputs)
    limits = Limits(**study.settings.rollout.model_dump(include=set(Limits.model_fields)))
    order = RunBundle(station=station, serial=serial, offer=bundle.read_offer(folder), selftest=test, limits=limits)
    return sign(order, study.keys.signing)


def other_orders(study: Study, station: Station) -> dict[Down, bytes]:
    """Those that it has yet to hear."""
    beat, orders = station.heartbeat, dict[Down, bytes]()
    if station.resend > (beat.resent if beat else 0):
        orders["resend"] = sign(Resend(station=station.name, serial=station.resend), study.keys.signing)
    if station.changes_serial > (beat.settings.serial if beat else 0):
        seconds = 60 * study.settings.rollout.settings_trial_minutes
        order = ChangeSettings(
            station=station.name, serial=station.changes_serial, values=station.changes or {}, trial_seconds=seconds
        )
        orders["settings"] = sign(order, study.keys.signing)
    return orders


def ask_to_resend(connection: Connection, names: set[str] | None = None) -> None:
    for station in stations_of(connection):
        if names is None or station.name in names:
            heard = station.heartbeat.resent if station.heartbeat else 0
            update_station(connection, station.name, resend=_after(station.resend, heard))


def change_settings(study: Study, name: str, values: dict[str, JsonValue], undo: list[str]) -> dict[str, JsonValue]:
    """Returns all that will differ from the card's file."""
    with study.store.begin() as connection:
        station = station_called(connection, name)
        heard = station.heartbeat.settings if station.heartbeat else SettingsState()
        if station.outdated:
            raise RinglessError(f"{name} cannot be set from here. {station.outdated.describe()[0]}")
        standing = standing_changes(station)
        wanted = standing | values
        for setting in undo:
            if wanted.pop(setting, None) is None:
                raise RinglessError(f"{setting} has not been changed from the server")
        if on_card := card_settings(study, station.name):
            position = {name: value for name, value in standing.items() if name in ("latitude", "longitude")}
            before, after = changed(on_card, position), changed(on_card, wanted)
            note_position(connection, station.name, *((own.latitude, own.longitude) for own in (before, after)))
        serial = _after(station.changes_serial, heard.serial)
        update_station(connection, station.name, changes=wanted, changes_serial=serial)
    return wanted
