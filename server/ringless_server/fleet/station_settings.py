"""A station's settings as the server knows them: its card's file, and what has been changed since."""

import tomllib
from pathlib import Path

from pydantic import JsonValue

from ringless_server.fleet.roster import Station
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import SettingsState
from ringless_shared.settings.files import load
from ringless_shared.settings.station import StationSettings


def card_file(study: Study, name: str) -> Path:
    return study.folder / "stations" / f"{name}.toml"


def card_settings(study: Study, name: str) -> StationSettings | None:
    """None if the file has been taken away, which is allowed. A mistake in it raises RinglessError."""
    return load(StationSettings, file) if (file := card_file(study, name)).exists() else None


def standing_changes(station: Station) -> dict[str, JsonValue]:
    """What differs from the card's file, or is about to. What the station went back on is left out."""
    heard = station.heartbeat.settings if station.heartbeat else SettingsState()
    settled = heard.serial >= station.changes_serial and not heard.trying
    return heard.values if settled else station.changes or {}


def read_setting(text: str) -> tuple[str, JsonValue]:
    """From NAME=VALUE. A value is as in the settings file, where a plain word may go without quotes."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name:
        raise RinglessError(f"{text!r} is no setting. Write it as camera.interval=1.")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        parsed = value
    return name.lower(), value if hasattr(parsed, "isoformat") else parsed
