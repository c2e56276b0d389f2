"""A station's settings, which the server writes and the station reads."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ringless_shared.frozen import Frozen
from ringless_shared.io.media_lists import individual_name
from ringless_shared.records import STATION_NAME, VISIT_GAP_SECONDS, WHOLE_PICTURE, Name, Region
from ringless_shared.settings.files import BrokerAccess, Zone, is_loopback

SETTINGS_ON_A_STATION = Path("/etc/ringless/station.toml")
SETTINGS_REFUSED = "/run/ringless-settings-refused"
"""Exists while the file on the boot partition has a mistake in it."""

_HOURS = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9]-([01][0-9]|2[0-3]):[0-5][0-9]")


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, dict | str) else value


def _a_birds_name(text: str) -> str:
    if name := individual_name(text, "individual"):
        return name
    raise ValueError(f"{text!r} means that a bird has no name")


def _finds_a_tag(pattern: str) -> str:
    try:
        if "tag" in re.compile(pattern).groupindex:
            return pattern
    except re.error as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    raise ValueError("a pattern needs a group (?P<tag>...) round the tag")


Role = Annotated[Literal["tag", "enclosure", "motion", "sensor", "listening"], BeforeValidator(_lower)]
Pin = Annotated[int, Field(ge=4, le=27)] | Literal[False]
"""A GPIO number, not a place on the header. Those under 4 belong to the clock's bus."""

Milliseconds = Annotated[float, Field(gt=0, le=66)]


class ReaderSettings(Frozen):
    """`in_view` says that the camera faces this reader's perch, so that its tags may label pictures."""

    name: Name | None = None
    model: Annotated[Literal["rfidlog", "rfidrw-e", "rdm6300", "pattern"], BeforeValidator(_lower)] = "rfidlog"
    port: str = "/dev/serial/by-id/*"
    baud: int = Field(9600, gt=0, le=4_000_000)
    tags: Annotated[Literal["em4100", "iso"], BeforeValidator(_lower)] = "em4100"
    pattern: Annotated[str, AfterValidator(_finds_a_tag)] | None = None
    in_view: bool | None = None

    @model_validator(mode="after")
    def _has_its_pattern(self) -> Self:
        if (self.model == "pattern") != (self.pattern is not None):
            raise ValueError('a pattern and model = "pattern" go together')
        return self


class CameraSettings(Frozen):
    """The picture is turned by `rotation` and then cut to `region`. `perch` lies in the result."""

    width: int = Field(1920, ge=320)
    height: int = Field(1080, ge=240)
    interval: float = Field(2.0, gt=0)
    cropped: bool = False
    perch: Region = WHOLE_PICTURE
    motion: bool = True
    rotation: Literal[0, 90, 180, 270] = 0
    region: Region = WHOLE_PICTURE
    shutter_ms: Milliseconds | tuple[Milliseconds, Milliseconds] | None = None
    gain: float | None = Field(None, ge=1, le=64)
    focus_metres: float | None = Field(None, ge=0.05)
    simulated: str | None = None
    """A JPEG file that stands in for the camera."""

    @model_validator(mode="after")
    def _region_fits(self) -> Self:
        left, top, width, height = self.region
        if min(width, height) < 0.05 or max(left + width, top + height) > 1.001:
            raise ValueError("region is left, top, width and height: at least 0.05 wide and high, and within 1")
        return self


class MicrophoneSettings(Frozen):
    """`device` is part of the microphone's name. `timezone` matters only to a schedule in clock hours."""

    schedule: Annotated[str, BeforeValidator(_lower)] = "night"
    margin_minutes: float = Field(30, ge=-180, le=180)
    timezone: Zone = "UTC"
    device: str | None = None
    rate: int = Field(24_000, ge=8000, le=96_000)
    send_nights: bool = False

    @property
    def follows_the_sun(self) -> bool:
        return self.schedule in ("night", "day", "dawn")

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if not (self.follows_the_sun or self.schedule == "always" or _HOURS.fullmatch(self.schedule)):
            raise ValueError("a schedule is night, day, dawn, always, or hours such as 21:00-04:30")
        return self


class PinSettings(Frozen):
    led: Pin = 26
    button: Pin = 16
    sensor: Pin = False
    sensor_active_low: bool = False
    low_battery: Pin = False
    low_battery_shuts_down: bool = True

    @model_validator(mode="after")
    def _share_none(self) -> Self:
        used = [pin for pin in (self.led, self.button, self.sensor, self.low_battery) if pin]
        if len(set(used)) < len(used):
            raise ValueError("two things have the same pin")
        return self


class WifiSettings(Frozen):
    """With no password, the network is an open one."""

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,32}$")
    password: str | None = Field(None, repr=False)
    country: Annotated[str, AfterValidator(str.upper)]

    @model_validator(mode="after")
    def _could_be_joined(self) -> Self:
        if self.password is not None and not re.fullmatch(r"[^\x00-\x1f]{8,63}|[0-9a-fA-F]{64}", self.password):
            raise ValueError("a Wi-Fi password has 8 to 63 characters")
        if not re.fullmatch("[A-Z]{2}", self.country) or self.country == "UK":
            raise ValueError("country is the two-letter ISO code, such as GB, NZ or US")
        return self


def _a_public_key(text: str) -> str:
    if not re.fullmatch(r"(ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]{20,}=*( [^\r\n]*)?", text.strip()):
        raise ValueError("this is not an SSH public key, which is the one line in a file ending in .pub")
    return text.strip()


class StationSettings(Frozen):
    format: Literal[1, 2] = 2
    name: str = Field(pattern=f"^{STATION_NAME.pattern}$")
    roles: Annotated[list[Role], BeforeValidator(_listed)] = Field(["tag"], min_length=1)
    individual: Annotated[Name, AfterValidator(_a_birds_name)] | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    offline: bool = False
    daily_mb: float | None = Field(None, gt=0)
    visit_gap: float = Field(VISIT_GAP_SECONDS, gt=0)
    reserve_mb: int = Field(1000, ge=0)
    ssh_key: Annotated[str, AfterValidator(_a_public_key)] | None = None
    public_key: str = Field(pattern=r"^[0-9a-f]{64}$")
    wifi: WifiSettings | None = None
    reader: Annotated[list[ReaderSettings], BeforeValidator(_listed)] = Field([ReaderSettings()], min_length=1)
    camera: CameraSettings = CameraSettings()
    microphone: MicrophoneSettings = MicrophoneSettings()
    pins: PinSettings = PinSettings()
    broker: BrokerAccess

    @property
    def daemons(self) -> list[str]:
        roles = set(self.roles)
        sensors = {"reader": "tag" in roles, "camera": roles != {"listening"}, "recorder": "listening" in roles}
        return [*(name for name, needed in sensors.items() if needed), "recogniser", "sync"]

    @property
    def points_at_itself(self) -> bool:
        """Right for a simulated station beside the server, and never for a card."""
        return any(map(is_loopback, self.broker.hosts))

    @model_validator(mode="after")
    def _roles_have_what_they_need(self) -> Self:
        if "listening" in self.roles and self.microphone.follows_the_sun and None in (self.latitude, self.longitude):
            raise ValueError(f"the schedule {self.microphone.schedule} needs the station's latitude and longitude")
        if ("enclosure" in self.roles) != (self.individual is not None):
            raise ValueError("the role enclosure and the individual who lives in it go together")
        if "sensor" in self.roles and not self.pins.sensor:
            raise ValueError("the role sensor needs the sensor's GPIO number, as sensor under [pins]")
        if len(self.reader) > 1:
            # A tag from another perch would give its name to whoever stands under the camera.
            if any(reader.name is None or reader.in_view is None for reader in self.reader):
                raise ValueError("each of several readers needs a name, and in_view = true or false")
            if any(
                len({getattr(reader, what) for reader in self.reader}) < len(self.reader) for what in ("name", "port")
            ):
                raise ValueError("two readers have the same name or port")
        return self
