"""Adding a station, and checking its password."""

import hashlib
import hmac
import secrets
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil
from pydantic import ValidationError
from sqlalchemy import func, select

from ringless_server import schema
from ringless_server.study import Study
from ringless_shared import durable, settings
from ringless_shared.errors import RinglessError, explain
from ringless_shared.messages import SERVER_USER, STATION_NAME
from ringless_shared.settings import BrokerAccess
from ringless_shared.station_settings import StationSettings

_HEADING = "# A Ringless station. Copy this file onto its card's drive called bootfs. Notepad can edit it.\n\n"
_NO_WIFI = """
# For Wi-Fi, fill in these lines and take the # from each.
# [wifi]
# name = "the network's name"
# password = "its password"
# country = "GB"
"""


def _digest(password: str) -> str:
    # Passwords are 192 random bits, which a slow hash would not make any harder to guess.
    return hashlib.sha256(password.encode()).hexdigest()


def password_is_right(study: Study, user: str, password: str) -> bool:
    with study.store.connect() as connection:
        expected = connection.scalar(select(schema.stations.c.password_sha256).where(schema.stations.c.name == user))
    if user == SERVER_USER:
        expected = _digest(study.keys.server_password)
    return expected is not None and hmac.compare_digest(expected, _digest(password))


def _own_addresses() -> list[str]:
    found = [one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET]
    reachable = [
        address for address in found if not (ip_address(address).is_loopback or ip_address(address).is_link_local)
    ]
    name = socket.gethostname().split(".")[0]
    return [*reachable, *[f"{name}.local"] * (name != "localhost")]


def _access(study: Study, hosts: list[str], user: str, password: str) -> BrokerAccess:
    if outside := study.settings.external_broker:
        return outside.model_copy(update={"username": user, "password": password})
    port = study.settings.broker.port
    return BrokerAccess(hosts=hosts, port=port, username=user, password=password, authority=study.keys.authority)


def server_access(study: Study) -> BrokerAccess:
    listen = study.settings.broker.listen
    hosts = ["127.0.0.1" if listen == "0.0.0.0" else listen]
    return study.settings.external_broker or _access(study, hosts, SERVER_USER, study.keys.server_password)


def add_station(study: Study, name: str, addresses: Sequence[str] = (), **choices: Any) -> Path:
    """Returns the station's settings file, which is the only copy of its password.

    `addresses` are tried after the study's own, and `choices` are any of a station's settings.
    """
    if not STATION_NAME.fullmatch(name):
        raise RinglessError("a station's name is up to 40 letters, digits, - and _, and starts with a letter or digit")
    broker, password = study.settings.broker, secrets.token_urlsafe(24)
    hosts = broker.addresses or (_own_addresses() if broker.listen == "0.0.0.0" else [broker.listen])
    try:
        access = _access(study, hosts, name, password)
        access = BrokerAccess(**access.model_dump() | {"hosts": list(dict.fromkeys([*access.hosts, *addresses]))})
    except ValidationError as error:
        raise RinglessError(f"the broker's addresses are not host names: {explain(error)}") from None
    values = choices | {"name": name, "public_key": study.keys.public, "broker": access}
    text = _HEADING + settings.as_text(settings.checked(StationSettings, values, f"station {name}"))
    path = study.folder / "stations" / f"{name}.toml"
    with study.store.begin() as connection:
        # Folders are named for stations, and many disks do not tell letter cases apart.
        if connection.scalar(select(func.count()).where(func.lower(schema.stations.c.name) == name.lower())):
            raise RinglessError(f"there is already a station called {name}")
        connection.execute(schema.stations.insert().values(name=name, password_sha256=_digest(password)))
        durable.write(path, (text + _NO_WIFI * ("wifi" not in choices)).encode(), mode=0o600)
    return path
