"""Settings files, and the station's settings, which the server writes and the station reads."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

import tomli_w
from pydantic import AfterValidator, Field, ValidationError, model_validator

from ringless_shared import durable
from ringless_shared.errors import RinglessError, explain
from ringless_shared.frozen import Frozen
from ringless_shared.messages import STATION_NAME
from ringless_shared.records import VISIT_GAP_SECONDS, WHOLE_PICTURE, Region

_HOURS = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9]-([01][0-9]|2[0-3]):[0-5][0-9]")


def _is_a_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
    return name


Zone = Annotated[str, AfterValidator(_is_a_zone)]
Port = Annotated[int, Field(gt=0, lt=65536)]
Settings = TypeVar("Settings", bound=Frozen)


class BrokerAccess(Frozen):
    hosts: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:%-]{1,253}$")]] = Field(min_length=1)
    port: Port
    username: str
    password: str = Field(repr=False)
    tls: bool = True
    authority: str | None = None


class ReaderSettings(Frozen):
    port: str = "/dev/serial/by-id/*"
    baud: int = Field(9600, gt=0)


class CameraSettings(Frozen):
    width: int = Field(1920, ge=320)
    height: int = Field(1080, ge=240)
    interval: float = Field(2.0, gt=0)
    cropped: bool = False
    perch: Region = WHOLE_PICTURE
    motion: bool = True


class MicrophoneSettings(Frozen):
    """`device` is part of the microphone's name. `timezone` matters only to a schedule in clock hours."""

    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    schedule: str = "night"
    margin_minutes: float = Field(30, ge=-180, le=180)
    timezone: Zone = "UTC"
    device: str | None = None
    rate: int = Field(24_000, ge=8000, le=96_000)
    send_nights: bool = False

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.schedule in ("night", "day", "dawn"):
            if self.latitude is None or self.longitude is None:
                raise ValueError(f"the schedule {self.schedule} needs the station's latitude and longitude")
        elif self.schedule != "always" and not _HOURS.fullmatch(self.schedule):
            raise ValueError("a schedule is night, day, dawn, always, or hours such as 21:00-04:30")
        return self


class StationSettings(Frozen):
    format: Literal[1] = 1
    name: str = Field(pattern=f"^{STATION_NAME.pattern}$")
    public_key: str = Field(pattern=r"^[0-9a-f]{64}$")
    visit_gap: float = Field(VISIT_GAP_SECONDS, gt=0)
    reserve_mb: int = Field(1000, ge=0)
    reader: ReaderSettings = ReaderSettings()
    camera: CameraSettings = CameraSettings()
    microphone: MicrophoneSettings | None = None
    broker: BrokerAccess


def load(kind: type[Settings], path: Path) -> Settings:
    try:
        return kind.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise RinglessError(f"{path} does not exist") from None
    except UnicodeDecodeError:
        raise RinglessError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise RinglessError(f"{path}: {error}") from None
    except ValidationError as error:
        raise RinglessError(f"{path}: {explain(error)}") from None


def save(settings: Frozen, path: Path) -> None:
    text = tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True), multiline_strings=True)
    durable.write(path, text.encode(), mode=0o600)
