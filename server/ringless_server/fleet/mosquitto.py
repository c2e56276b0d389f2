"""Mosquitto in place of the embedded broker: its configuration, access rules and passwords."""

import base64
import getpass
import hashlib
import logging
import secrets
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.protocol import messages
from ringless_shared.settings import files as settings
from ringless_shared.settings.station import StationSettings

log = logging.getLogger(__name__)

_ROUNDS = 101
"""Mosquitto's own default. The passwords are 192 random bits, so more would add nothing."""


def hashed(password: str) -> str:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS)
    return f"$7${_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def folder_of(study: Study) -> Path:
    return study.folder.resolve() / "mosquitto"


def _passwords(study: Study) -> tuple[dict[str, str], list[str]]:
    """And the stations whose password is known neither to the store nor from their settings file."""
    outside = study.settings.external_broker
    found = {_server_user(study): hashed(outside.password if outside else study.keys.server_password)}
    lacking = []
    with study.store.connect() as connection:
        for row in connection.execute(select(schema.stations).where(~schema.stations.c.revoked)):
            file = study.folder / "stations" / f"{row.name}.toml"
            if row.mosquitto_hash or file.exists():
                found[row.name] = row.mosquitto_hash or hashed(settings.load(StationSettings, file).broker.password)
            else:
                lacking.append(row.name)
    return found, lacking


def _server_user(study: Study) -> str:
    return outside.username if (outside := study.settings.external_broker) else messages.SERVER_USER


def write_files(study: Study) -> list[str]:
    """Returns the stations that it had to leave out. A Mosquitto that runs on these files reads them again."""
    folder, broker, (passwords, lacking) = folder_of(study), study.settings.broker, _passwords(study)
    if any(not text.isprintable() for text in (str(folder), broker.listen, _server_user(study))):
        raise RinglessError("Mosquitto's files cannot hold a path, address or user name with a line break in it")
    configuration = {
        "listener": f"{broker.port} {broker.listen}",
        "certfile": study.keys.certificate.resolve(),
        "keyfile": study.keys.certificate_key.resolve(),
        "allow_anonymous": "false",
        "password_file": folder / "passwords",
        "acl_file": folder / "acl",
        "pid_file": folder / "pid",
        "user": getpass.getuser(),
        "max_packet_size": messages.MAX_PACKET_BYTES,
        "retain_available": "false",
        "set_tcp_nodelay": "true",
        # Stations keep their own queue, and the server's may hold every station's window at once.
        "persistence": "false",
        "max_queued_messages": 10_000,
        "max_queued_bytes": messages.SERVER_QUEUE_BYTES,
    }
    files = {
        "mosquitto.conf": [f"{name} {value}" for name, value in configuration.items()],
        "passwords": [f"{user}:{password}" for user, password in passwords.items()],
        "acl": [
            f"pattern write {messages.up('%u', '+')}",
            f"pattern read {messages.down('%u', '+')}",
            f"user {_server_user(study)}",
            f"topic read {messages.up('+', '+')}",
            f"topic write {messages.down('+', '+')}",
        ],
    }
    for name, lines in files.items():
        durable.write(folder / name, "".join(f"{line}\n" for line in lines).encode(), mode=0o600)
    _reload(folder)
    return lacking


def _reload(folder: Path) -> None:
    if sys.platform == "win32":
        log.warning("If Mosquitto is running, restart it: on Windows it cannot be told to read its files again.")
        return
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "pid").read_bytes()))
        if process.name() == "mosquitto":
            process.send_signal(signal.SIGHUP)


def refresh(study: Study) -> None:
    if folder_of(study).is_dir():
        write_files(study)
