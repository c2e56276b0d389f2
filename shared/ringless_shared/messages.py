"""The MQTT topics and what travels on them."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ringless_shared.frozen import Frozen
from ringless_shared.records import Id, Name, Sha256

STATION_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
SERVER_USER = "ringless.server"  # The dot keeps it from ever being a station's name.
MAX_MESSAGE_BYTES = 2_000_000
BATCH_RECORDS = 200
UNREADABLE = "?"
"""Stands for the name of a refused bundle whose manifest could not be trusted."""

Up = Literal["records", "chunk", "held", "heartbeat", "gone"]
Down = Literal["receipt", "chunk", "held", "offer", "wanted"]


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
    """Recordings that the server wants sent or, in answer, those that are no longer on the card."""

    ids: list[Id] = Field(max_length=BATCH_RECORDS)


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
    dropped_unscanned: int = 0

    def on_listening(self) -> list[str]:
        """For a person to read."""
        if (ear := self.listening) is None:
            return []
        state = f"FAULT: {ear.fault}" if ear.fault else "recording" if ear.recording else "resting"
        counts = {
            "recordings waiting to be scanned": self.unscanned,
            "recordings deleted unscanned to make room": self.dropped_unscanned,
            "minutes not recorded for lack of room": ear.not_recorded,
        }
        return [
            f"Microphone: {state}; so far {ear.overruns} overruns, {ear.stalls} stalls, {ear.silences} dead silences",
            *(f"{count} {what}" for what, count in counts.items() if count),
        ]
