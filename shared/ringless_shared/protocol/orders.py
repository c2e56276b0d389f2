"""What the server tells one station to do. Each order is signed, and has a serial that only ever rises."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from ringless_shared.errors import RinglessError
from ringless_shared.frozen import Frozen
from ringless_shared.protocol.messages import Offer, Serial
from ringless_shared.protocol.signed import read_signed
from ringless_shared.settings.files import Limits, checked
from ringless_shared.settings.station import StationSettings

SET_ON_THE_CARD = ("format", "name", "public_key", "roles", "ssh_key", "wifi", "broker.username", "broker.password")
"""These say who a station is, or are acted on at boot, before any daemon runs."""


READS_SELF_TEST = "self-test"
"""Among a heartbeat's versions: the newest self-test format that the station reads. Stations on 0.3.0 read only 1."""


class Samples(Frozen):
    """Real crops as JPEG and real calls, by kind, as Ogg Vorbis. `outputs` is what each model said to each."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    crops: list[bytes] = []
    calls: dict[str, list[bytes]] = {}
    outputs: dict[str, list[list[float]]] = {}


class SelfTest(Frozen):
    """`probe` is a pattern that gives a picture and a whistle. `outputs` is what each model said to them."""

    format: Literal[1, 2] = 1
    probe: Annotated[str, Field(pattern=r"^[0-9a-f]{1536}$")]
    outputs: dict[str, list[float]]
    samples: Samples | None = Field(None, exclude_if=lambda samples: samples is None)
    """New in format 2."""


class Order(Frozen):
    station: str
    serial: Serial


class RunBundle(Order):
    offer: Offer
    selftest: SelfTest | None
    limits: Limits


class ChangeSettings(Order):
    """`values` is everything that differs from the card's file, under names such as `camera.interval`."""

    values: dict[str, JsonValue]
    trial_seconds: float


class Resend(Order):
    """The server may have lost what it once confirmed."""


def read_order[Kind: Order](kind: type[Kind], line: bytes, settings: StationSettings) -> Kind:
    order = read_signed(kind, line, settings.public_key)
    if order.station != settings.name:
        raise RinglessError(f"it is meant for station {order.station}")
    return order


def _place(values: dict[str, JsonValue], name: str) -> tuple[dict[str, JsonValue], str]:
    *tables, last = name.split(".")
    place: JsonValue = values
    for table in tables:
        place = place.get(table) if isinstance(place, dict) else None
        if isinstance(place, list) and len(place) == 1:
            place = place[0]
    if not isinstance(place, dict):
        raise RinglessError(f"{name}: no such name. Several readers are set together, as reader = [{{…}}, {{…}}].")
    return place, last


def value_of(settings: StationSettings, name: str) -> JsonValue:
    place, last = _place(settings.model_dump(mode="json"), name)
    return place.get(last)


def changed(settings: StationSettings, changes: dict[str, JsonValue]) -> StationSettings:
    values = settings.model_dump(mode="json")
    for name, value in changes.items():
        if any(f"{name}.".startswith(f"{fixed}.") or fixed.startswith(f"{name}.") for fixed in SET_ON_THE_CARD):
            raise RinglessError(f"{name} can be changed only in the file on the station's card")
        place, last = _place(values, name)
        place[last] = value
    return checked(StationSettings, values, f"station {settings.name}")
