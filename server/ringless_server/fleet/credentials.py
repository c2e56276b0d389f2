"""Adding a station, revoking it, and knowing its password."""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import func, null, select

from ringless_server.db import schema
from ringless_server.fleet import mosquitto
from ringless_server.fleet.label import write_label
from ringless_server.fleet.roster import EVERYONE, station_called, update_station
from ringless_server.fleet.station_settings import card_file
from ringless_server.study.certificates import own_addresses
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError, explain
from ringless_shared.io import durable
from ringless_shared.protocol.messages import SERVER_USER
from ringless_shared.protocol.orders import changed
from ringless_shared.records import STATION_NAME
from ringless_shared.settings import files as settings
from ringless_shared.settings.files import BrokerAccess
from ringless_shared.settings.station import StationSettings

_HEADING = "# A Ringless station. Copy this file onto its card's drive called bootfs. Notepad can edit it.\n\n"
_NO_WIFI = """
# For Wi-Fi, fill in these lines and take the # from each.
# [wifi]
# name = "the network's name"
# password = "its password"
# country = "GB"
"""


def digest(password: str) -> str:
    # Passwords are long and random, and a slow hash would not make them any harder to guess.
    return hashlib.sha256(password.encode()).hexdigest()


def admitted(study: Study) -> dict[str, str]:
    """Who may use the broker, with the digest of each one's password."""
    query = select(*schema.stations.c["name", "password_sha256"]).where(~schema.stations.c.revoked)
    with study.store.connect() as connection:
        return dict(connection.execute(query).all()) | {SERVER_USER: digest(study.keys.server_password)}


def _credentials(password: str) -> dict[str, object]:
    return {
        "issued": time.time(),
        "password_sha256": digest(password),
        "mosquitto_hash": mosquitto.hashed(password),
        "revoked": False,
    }


def _checked_name(name: str, of: str) -> str:
    if not STATION_NAME.fullmatch(name):
        raise RinglessError(f"a {of}'s name is up to 40 letters, digits, - and _, and starts with a letter or digit")
    return name


def _access(study: Study, hosts: list[str], user: str, password: str) -> BrokerAccess:
    if outside := study.settings.external_broker:
        return outside.model_copy(update={"username": user, "password": password})
    port = study.settings.broker.port
    return BrokerAccess(hosts=hosts, port=port, username=user, password=password, authority=study.keys.authority)


def server_access(study: Study) -> BrokerAccess:
    listen = study.settings.broker.listen
    hosts = ["127.0.0.1" if listen == "0.0.0.0" else listen]
    return study.settings.external_broker or _access(study, hosts, SERVER_USER, study.keys.server_password)


def _settings_text(
    study: Study, name: str, password: str, addresses: Sequence[str], values: Mapping[str, object]
) -> bytes:
    broker = study.settings.broker
    hosts = broker.addresses or (own_addresses() if broker.listen == "0.0.0.0" else [broker.listen])
    try:
        access = _access(study, hosts, name, password)
        access = BrokerAccess(**access.model_dump() | {"hosts": list(dict.fromkeys([*access.hosts, *addresses]))})
    except ValidationError as error:
        raise RinglessError(f"the broker's addresses are not host names: {explain(error)}") from None
    values = {**values, "name": name, "public_key": study.keys.public, "broker": access}
    text = _HEADING + settings.as_text(settings.checked(StationSettings, values, f"station {name}"))
    return (text if "wifi" in values else text + _NO_WIFI).encode()


def add_station(
    study: Study, name: str, addresses: Sequence[str] = (), group: str = EVERYONE, **values: object
) -> Path:
    """Returns the station's settings file, which is the only copy of its password.

    `addresses` are tried after the study's own, and `values` are any of a station's settings.
    """
    path, password = card_file(study, _checked_name(name, "station")), secrets.token_urlsafe(24)
    text, group = _settings_text(study, name, password, addresses, values), group and _checked_name(group, "group")
    with study.store.begin() as connection:
        # Folders are named for stations, and many disks do not tell letter cases apart.
        if connection.scalar(select(func.count()).where(func.lower(schema.stations.c.name) == name.lower())):
            raise RinglessError(f"there is already a station called {name}")
        connection.execute(schema.stations.insert().values(name=name, group=group.lower(), **_credentials(password)))
        durable.write(path, text, mode=0o600)
    write_label(path)
    mosquitto.refresh(study)
    return path


def revoke_station(study: Study, name: str) -> None:
    """What it has sent stays."""
    with study.store.begin() as connection:
        update_station(connection, station_called(connection, name).name, revoked=True)
    mosquitto.refresh(study)


def renew_station(study: Study, name: str) -> Path:
    """A settings file for a new card, with a new password and what has been set from the server."""
    with study.store.begin() as connection:
        station = station_called(connection, name)
        name, password = station.name, secrets.token_urlsafe(24)
        path = card_file(study, name)
        values = settings.read_toml(path) if path.exists() else {}
        with suppress(RinglessError):
            if values and station.changes:
                card = changed(settings.checked(StationSettings, values, path), station.changes)
                values = card.model_dump(mode="json", exclude_none=True)
        text = _settings_text(study, name, password, values.get("broker", {}).get("hosts", []), values)
        # Nothing that the old card has said of itself can be trusted.
        afresh = {
            "heartbeat": null(),
            "ordered": None,
            "serial": 0,
            "resend": 0,
            "changes": null(),
            "changes_serial": 0,
        }
        update_station(connection, name, **afresh, **_credentials(password))
        durable.write(path, text, mode=0o600)
    write_label(path)
    mosquitto.refresh(study)
    return path


def set_group(study: Study, names: Sequence[str], group: str) -> None:
    with study.store.begin() as connection:
        for name in names:
            checked = group and _checked_name(group, "group").lower()
            update_station(connection, station_called(connection, name).name, group=checked)
