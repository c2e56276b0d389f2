"""The MQTT topics and what travels on them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter

from ringless_shared.frozen import Frozen
from ringless_shared.records import Id, Name, Seconds, Sha256, TimeSource

SERVER_USER = "ringless.server"  # The dot keeps it from ever being a station's name.
MAX_MESSAGE_BYTES = 2_000_000
MAX_PACKET_BYTES = 4_000_000
"""A broker hangs up on whoever sends more."""

SERVER_QUEUE_BYTES = 200_000_000
"""A broker holds this much for a busy server, which is enough for what every station has in flight."""

BATCH_RECORDS = 200
UNREADABLE = "?"
"""Stands for the name of a refused bundle whose manifest could not be trusted."""

Up = Literal["records", "chunk", "held", "heartbeat", "gone", "time"]
Down = Literal["receipt", "stored", "chunk", "held", "bundle", "settings", "resend", "wanted", "time"]
Serial = Annotated[int, Field(ge=0, lt=2**62)]


def up(station: str, kind: Up | Literal["+"]) -> str:
    return f"ringless/1/{station}/up/{kind}"


def down(station: str, kind: Down | Literal["+"]) -> str:
    return f"ringless/1/{station}/down/{kind}"


def station_and_kind(topic: str) -> tuple[str, str]:
    _, _, station, _, kind = topic.split("/")
    return station, kind


class Batch(Frozen):
    """Records are checked one by one on arrival, so that a bad one does not hold up the others."""

    records: list[dict[str, JsonValue]] = Field(max_length=BATCH_RECORDS)


class Receipt(Frozen):
    """The server has these records on its disk. It keeps a `refused` one aside, with the reason."""

    stored: list[Id]
    refused: list[Id] = []


class Held(Frozen):
    """The receiver has the first `size` bytes of a file. At the file's full size this is its receipt.

    `lost` means that the server has no record of the file, which must be sent again first.
    """

    key: Id | Sha256
    size: int = Field(ge=0)
    lost: bool = False


class Offer(Frozen):
    """The bundle that a station should run: its manifest, exactly as signed."""

    manifest: str
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


class Recordings(Frozen):
    """Files that the server wants sent, that it has stored already, or that are no longer on the card."""

    ids: list[Id] = Field(max_length=BATCH_RECORDS)


class Time(Frozen):
    """A station asks with its monotonic time, and the server sends that back with its own UTC."""

    asked: Seconds
    utc: Seconds | None = None


class Listening(Frozen):
    """`fault` stands until the microphone next gives sound. The numbers count from the station's first day."""

    recording: bool = False
    fault: str | None = Field(None, max_length=1000)
    overruns: int = 0
    stalls: int = 0
    silences: int = 0
    not_recorded: int = 0


class Refusal(Frozen):
    bundle: Name
    reason: str = Field(max_length=1000)


class SettingsState(Frozen):
    """`values` are the server's changes that the station has kept. The rest is of the latest order."""

    serial: Serial = 0
    values: dict[str, JsonValue] = Field({}, max_length=100)
    trying: bool = False
    refusal: str | None = Field(None, max_length=1000)


class Heartbeat(Frozen):
    version: Name
    running: Name | None
    received: Name | None
    refusal: Refusal | None
    unsent: int
    unrecognised: int
    not_taken: int
    reader: bool
    free_bytes: int
    listening: Listening | None = None
    unscanned: int = 0
    parts: dict[Name, Annotated[str, Field(max_length=1000)] | None] = Field({}, max_length=50)
    """What is wrong with each, or None."""

    dropped: dict[Name, int] = Field({}, max_length=50)
    """What was given up for lack of space or time, since the station's first day."""

    days_left: float | None = None
    clock: TimeSource | None = None
    celsius: float | None = None
    under_voltage: bool | None = None
    versions: dict[Name, Name] = Field({}, max_length=20)
    """Of its software, and under `board` the model of the computer."""

    serial: Serial
    """Of the latest order for a bundle."""

    steady: Name | None = None
    resent: Serial = 0
    settings: SettingsState = SettingsState()

    def describe(self) -> list[str]:
        """For a person to read."""
        days = "" if self.days_left is None else f", space for {self.days_left:.0f} days with nothing delivered"
        warmth = "" if self.celsius is None else f"; {self.celsius:.0f} °C"
        faults = [f"FAULT in {part}: {fault}" for part, fault in self.parts.items() if fault]
        given_up = {"pictures not taken for lack of space": self.not_taken} | self.dropped
        return [
            f"{self.unsent} to send, {self.unrecognised} to recognise; {self.free_bytes / 1e9:.1f} GB free{days}",
            f"Ringless {self.version}{f'; time from {self.clock}' if self.clock else ''}{warmth}",
            *faults,
            *self._on_listening(),
            *(f"{count} {what}" for what, count in given_up.items() if count),
        ]

    def _on_listening(self) -> list[str]:
        if (microphone := self.listening) is None:
            return []
        state = "down" if microphone.fault else "recording" if microphone.recording else "resting"
        counts = {
            "recordings waiting to be scanned": self.unscanned,
            "minutes not recorded for lack of space": microphone.not_recorded,
        }
        return [
            f"Microphone: {state}; so far {microphone.overruns} overruns, {microphone.stalls} stalls, "
            f"{microphone.silences} dead silences",
            *(f"{count} {what}" for what, count in counts.items() if count),
        ]


class OutdatedHeartbeat(Frozen):
    """From a station that is too old to take orders, which shows in its having no serial. Only its version is read."""

    model_config = ConfigDict(extra="ignore")

    version: Name
    serial: None = None

    def describe(self) -> list[str]:
        return [
            f"It runs Ringless {self.version}, which is too old for this server. Its records are still stored, but it "
            "gets no bundles or settings. Upgrade it with a new card or over SSH, as docs/image.md describes."
        ]


AnyHeartbeat = Heartbeat | OutdatedHeartbeat
HEARTBEAT: TypeAdapter[AnyHeartbeat] = TypeAdapter(AnyHeartbeat, config=ConfigDict(defer_build=True))
