"""Settings files, and what both kinds have in common."""

import tomllib
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import tomli_w
from pydantic import AfterValidator, Field, ValidationError

from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.io import durable

_LARGEST_FILE = 1_000_000


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.lower().split(".")[0] == "localhost"


class Limits(Frozen):
    """What a bundle may cost on a station, in processor seconds and as a share of its memory."""

    picture_seconds: float = Field(10, gt=0)
    sound_seconds_per_minute: float = Field(60, gt=0)
    memory_share: float = Field(0.35, gt=0, le=1)
    steady_seconds: float = Field(30, ge=0)


def _is_a_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
    return name


Zone = Annotated[str, AfterValidator(_is_a_zone)]
Port = Annotated[int, Field(gt=0, lt=65536)]


class BrokerAccess(Frozen):
    hosts: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:%-]{1,253}$")]] = Field(min_length=1)
    port: Port
    username: str
    password: str = Field(repr=False)
    tls: bool = True
    authority: str | None = None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise RinglessError(f"{path} is too large to be a settings file")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise RinglessError(f"{path} does not exist") from None
    except UnicodeDecodeError:
        raise RinglessError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RinglessError(f'{path}: {error}. A line is name = value, with text in straight quotes: "so".') from None


def checked[Settings: Frozen](kind: type[Settings], values: Mapping[str, object], place: object) -> Settings:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RinglessError(f"{place}: {explain(error)}") from None


def load[Settings: Frozen](kind: type[Settings], path: Path) -> Settings:
    return checked(kind, read_toml(path), path)


def as_text(settings: Frozen | dict[str, Any]) -> str:
    """A list of tables gets a [[heading]] for each, so that a person can add one by copying another."""
    values = settings if isinstance(settings, dict) else settings.model_dump(mode="json", exclude_none=True)
    lists = {name: own for name, own in values.items() if isinstance(own, list) and own and isinstance(own[0], dict)}
    text = tomli_w.dumps({name: own for name, own in values.items() if name not in lists}, multiline_strings=True)
    return text + "".join(f"\n[[{name}]]\n{tomli_w.dumps(table)}" for name, own in lists.items() for table in own)


def save(settings: Frozen, path: Path) -> None:
    durable.write(path, as_text(settings).encode(), mode=0o600)
